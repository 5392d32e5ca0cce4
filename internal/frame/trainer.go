package frame

// The values of [Trainer.Source]. A Go program that calls SetStep has no Trainer.
const (
	FromProgram   = "program" // the program itself, through the API
	FromEvents    = "events"  // TensorBoard's event files
	FromTqdm      = "tqdm"    // a progress bar of tqdm's: in the job's memory, or in the file that is named
	FromRich      = "rich"    // a progress bar of rich's, in the job's memory
	FromCSV       = "csv"     // a table, such as Lightning's metrics.csv
	FromJSONLines = "jsonl"   // a JSON object on each line
	FromPattern   = "pattern" // text, by the user's regular expression
	FromText      = "text"    // a counter that the job prints, such as "step 10"
	FromItems     = "items"   // a bar or a printed counter of images, tokens or the like, of which a step takes many
	FromEpochs    = "epochs"  // a bar or a printed counter of epochs, where no steps are known
)

// LightningTable is the name of the file that Lightning's CSVLogger writes.
const LightningTable = "metrics.csv"

// IsBar reports whether the steps are those of a progress bar. Items in a file may be printed lines.
func (t Trainer) IsBar() bool {
	return t.Source == FromTqdm || t.Source == FromRich || t.Source == FromItems && t.Name == ""
}

// Unit returns the word for what is counted.
func (t Trainer) Unit() string {
	switch t.Source {
	case FromEpochs:
		return "epoch"
	case FromItems:
		return "item"
	}
	return "step"
}

// PerUnit returns what follows the time for one of them, as in "0.3 s a step".
func (t Trainer) PerUnit() string {
	if unit := t.Unit(); unit != "step" {
		return "an " + unit
	}
	return "a step"
}

// MayHoldBack reports whether the trainer may have taken steps that it has not
// flushed, so that silence proves nothing. A bar and a program show each as it comes.
func (t Trainer) MayHoldBack() bool { return !t.IsBar() && t.Source != FromProgram && t.Source != "" }
