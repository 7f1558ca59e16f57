package status

// Metric is a family of series that an action reports by itself.
type Metric struct {
	Name  string `json:"name"`
	Help  string `json:"-"`
	Gauge bool   `json:"gauge,omitempty"` // or else it is a counter
	// Section, unless empty, is the title under which the status page shows it. A counter of requests becomes
	// a table with a column for each value of its last label, and a gauge of bytes a note above that.
	Section string `json:"section,omitempty"`
}

// Sample is the value of one series.
type Sample struct {
	Metric Metric  `json:"metric"`
	Labels []Label `json:"labels,omitempty"`
	Value  uint64  `json:"value"`
}

// Label is one of a series.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
