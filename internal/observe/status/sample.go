package status

// Metric is a family of series that an action reports by itself.
type Metric struct {
	Name, Help string
	Gauge      bool // or else it is a counter
}

// Sample is the value of one series.
type Sample struct {
	Metric Metric
	Labels []Label
	Value  uint64
}

// Label is one of a series.
type Label struct{ Name, Value string }
