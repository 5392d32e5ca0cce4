package gpu

import (
	"regexp"
	"sync"
)

// TensorCores says what a GPU's tensor cores can do.
type TensorCores int

// The generations.
const (
	BF16AndTF32 TensorCores = iota // from Ampere on
	FP16Only                       // Volta and Turing
	NoTensorCores
)

// The expressions are compiled at their first use, which spares most recordings their memory.
var (
	beforeVolta = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(?:GTX?|TITAN Xp?|GP100|[KMP]\d{1,4}[a-z]?|T(?:[456]00|550|[12]000|1200)|MX\d{3})\b`)
	})
	beforeAmpere = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(?:G?V100S?|T4G?|TITAN (?:V|RTX)|RTX 20[678]0|Quadro RTX)\b`)
	})
)

// TensorCoresOf goes by the model's name, since that is all that a saved log has. The old
// models are a closed list, so any other name is taken for a newer one.
func TensorCoresOf(model string) TensorCores {
	switch {
	case beforeVolta().MatchString(model):
		return NoTensorCores
	case beforeAmpere().MatchString(model):
		return FP16Only
	}
	return BF16AndTF32
}
