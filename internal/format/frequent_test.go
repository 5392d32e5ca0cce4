package format

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestFrequentFactsAreTheSameAsWithPackageJSON(t *testing.T) {
	watts, data := []float64{0, 71.3, 700}, []byte{0, 100, unknownPercent, 62}
	for text, want := range map[string]Fact{
		string(appendSigns(nil, data)):           {Signs: data},
		string(appendReadings(nil, watts, data)): {PowerW: watts, MemoryBusy: data},
		string(appendReadings(nil, watts, nil)):  {PowerW: watts},
		string(appendReadings(nil, nil, data)):   {MemoryBusy: data},
	} {
		if marshalled, _ := json.Marshal(want); text != string(marshalled) {
			t.Errorf("got %s, want %s", text, marshalled)
		}
		var got frequentFacts
		if !got.parse(text) || !slices.Equal(got.watts, want.PowerW) || !slices.Equal(got.busy, want.MemoryBusy) || !slices.Equal(got.signs, want.Signs) {
			t.Errorf("%s gives %v", text, got)
		}
	}
}

func TestOtherSpellingsAreLeftToPackageJSON(t *testing.T) {
	for _, text := range []string{
		``, `{"end":true}`, `{"power_w":[1, 2]}`, `{"power_w":[Inf]}`, `{"power_w":[1e999]}`, `{"power_w":[]}`, `{"power_w":[1`,
		`{"power_w":[1],"new":2}`, `{"signs":"AA\/A"}`, `{"signs":null}`, `{"signs":"AAAA`, `{"memory_busy":[1]}`,
	} {
		var got frequentFacts
		if got.parse(text) || len(got.watts)+len(got.busy)+len(got.signs) > 0 {
			t.Errorf("%s gives %v", text, got)
		}
	}
}
