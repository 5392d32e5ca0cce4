package format

import (
	"testing"

	"pgregory.net/rapid"
)

func TestACycleMapIsAMapInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m cycleMap[int, int]
		want := map[int]int{}
		for _, key := range rapid.SliceOf(rapid.IntRange(0, 4)).Draw(t, "keys") {
			count := m.get(key)
			if count == nil {
				count = m.add(key, 0)
			}
			*count++
			want[key]++
		}
		for key, count := range m.all() {
			if *count != want[key] {
				t.Errorf("%d was counted %d times, want %d", key, *count, want[key])
			}
			delete(want, key)
		}
		if len(want) > 0 {
			t.Errorf("lost %v", want)
		}
	})
}
