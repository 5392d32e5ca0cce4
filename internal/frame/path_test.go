package frame

import (
	"encoding/json"
	"testing"
)

func TestAPathSurvivesJSON(t *testing.T) {
	want := NewPath(PathCall{Call: Call{"my book.ipynb cell 2", 3, "<module>"}, Offset: 41}, PathCall{Call: Call{"读.py", 9, `"f"`}, Library: true})
	var got Path
	text, err := json.Marshal(want)
	if err != nil || json.Unmarshal(text, &got) != nil || got != want {
		t.Errorf("%s gave %v: %v", text, got.Calls(), err)
	}
	for _, damaged := range []string{"a.py\n", "a.py\tx\tf\t0\tfalse\n"} {
		if got.UnmarshalText([]byte(damaged)) == nil {
			t.Errorf("%q was taken", damaged)
		}
	}
}
