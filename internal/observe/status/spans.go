package status

// SpansDropped counts the spans that were made, and that no collector has.
type SpansDropped struct {
	QueueFull uint64 `json:"queue_full"`
	NotTaken  uint64 `json:"not_taken"` // the collector rejected them, or could not be reached
}
