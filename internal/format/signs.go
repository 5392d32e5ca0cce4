package format

import (
	"encoding/binary"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A file names each place once, in a "places" fact, and then refers to it by its
// number. The numbers start from 0 again with each "start" fact, so no file needs
// another. Call paths form a tree, whose calls are numbered likewise, from 1. A place
// brings only the calls that no earlier one had.
//
// A sample's signs are one "signs" fact: varints, in base64. The first holds flags,
// which are written as 0, and then come four for each sighting:
//
//	its rank, less that of the sighting before (signed)
//	its GPU (signed)
//	the number of its place
//	its count, above two bits of flags

// These bound the tables. When either is full, numbers are used again.
const maxPlaces, maxCalls = 1 << 14, 1 << 16

// The flags of a sighting.
const isWorker, hasMoved, flagBits = 1, 2, 2

type place struct {
	Number   uint64     `json:"n"`
	Phase    string     `json:"phase,omitempty"`
	File     string     `json:"file,omitempty"`
	Line     int        `json:"line,omitempty"`
	Function string     `json:"function,omitempty"`
	In       string     `json:"in,omitempty"`
	Wait     frame.Wait `json:"wait,omitempty"`
	Op       frame.Op   `json:"op,omitempty"`
	Workers  int        `json:"workers,omitempty"`
	Caller   uint64     `json:"caller,omitempty"` // the last call on its path that has been named
	Calls    []pathCall `json:"calls,omitempty"`  // the rest of the path
}

type pathCall struct {
	Number   uint64 `json:"n"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Function string `json:"function,omitempty"`
	Offset   int    `json:"offset,omitempty"`
	Library  bool   `json:"library,omitempty"`
}

// placeNumbers holds what a file has named. The keys of places are sightings with
// only the fields that a place stores.
type placeNumbers struct {
	places map[frame.Sighting]uint64
	calls  map[frame.Path]uint64
}

// number returns that of a sighting's place, and the place if it is new.
func (t *placeNumbers) number(s frame.Sighting) (uint64, *place) {
	key := frame.Sighting{Place: s.Place, Path: s.Path, Op: s.Op, Workers: s.Workers}
	if n, known := t.places[key]; known {
		return n, nil
	}
	at := s.Place
	p := &place{
		Number: uint64(len(t.places)), Phase: at.Phase, File: at.File, Line: at.Line, Function: at.Function,
		In: at.In, Wait: at.Wait, Op: s.Op, Workers: s.Workers,
	}
	t.places[key] = p.Number
	path := s.Path
	for !path.IsEmpty() && t.calls[path] == 0 {
		n := uint64(len(t.calls)) + 1
		caller, c := path.Split()
		p.Calls = append(p.Calls, pathCall{n, c.File, c.Line, c.Function, c.Offset, c.Library})
		t.calls[path], path = n, caller
	}
	p.Caller = t.calls[path]
	slices.Reverse(p.Calls)
	return p.Number, p
}

func (e *Encoder) signs(s frame.Signs) {
	if len(s.Sightings) == 0 {
		return
	}
	if t := e.places; t.places == nil || len(t.places)+len(s.Sightings) > maxPlaces || len(t.calls) > maxCalls {
		e.places = placeNumbers{map[frame.Sighting]uint64{}, map[frame.Path]uint64{}}
	}
	var added []place
	data, rank := binary.AppendUvarint(e.bytes[:0], 0), 0 // no flags
	for _, seen := range s.Sightings {
		n, unnamed := e.places.number(seen)
		if unnamed != nil {
			added = append(added, *unnamed)
		}
		data = binary.AppendVarint(data, int64(seen.Rank-rank))
		data = binary.AppendVarint(data, int64(seen.GPU))
		data = binary.AppendUvarint(data, n)
		data = binary.AppendUvarint(data, uint64(seen.Count)<<flagBits|flag(seen.Worker, isWorker)|flag(seen.Moved, hasMoved))
		rank = seen.Rank
	}
	if added != nil {
		e.fact("places", Fact{Places: added})
	}
	e.bytes, e.json = data, appendSigns(e.json[:0], data)
	e.text(FactPrefix+"signs", e.json)
}

func flag(isSet bool, bit uint64) uint64 {
	if isSet {
		return bit
	}
	return 0
}

// A placeTable holds what a file has named. Its zero value is empty.
type placeTable struct {
	places map[uint64]*frame.Sighting
	calls  map[uint64]frame.Path
}

func (t *placeTable) add(places []place) {
	for _, p := range places {
		if p.Number == 0 || t.places == nil {
			*t = placeTable{map[uint64]*frame.Sighting{}, map[uint64]frame.Path{}}
		}
		if p.Number < maxPlaces {
			at := frame.Place{Phase: p.Phase, Call: frame.Call{File: p.File, Line: p.Line, Function: p.Function}, In: p.In, Wait: p.Wait}
			t.places[p.Number] = &frame.Sighting{Place: at, Path: t.path(p), Op: p.Op, Workers: p.Workers}
		}
	}
}

// path returns none if its start is missing, as after a damaged record.
func (t *placeTable) path(p place) frame.Path {
	path, named := t.calls[p.Caller]
	if !named && p.Caller != 0 || path.Len()+len(p.Calls) > frame.MaxPathCalls {
		return frame.Path{}
	}
	for _, c := range p.Calls {
		path = path.With(frame.PathCall{Call: frame.Call{File: c.File, Line: c.Line, Function: c.Function}, Offset: c.Offset, Library: c.Library})
		if c.Number != 0 && c.Number < 2*maxCalls { // the last sample may go beyond maxCalls
			t.calls[c.Number] = path
		}
	}
	return path
}

// appendSightings decodes a "signs" fact. It leaves out the sightings at places that were not named.
func (t *placeTable) appendSightings(sightings []frame.Sighting, data []byte) []frame.Sighting {
	const maxCount = 1 << 24 // so that no sum of a damaged file's counts overflows
	r := varints{data: data}
	r.unsigned() // see withActivityInSigns
	for rank := 0; len(r.data) > 0; {
		rank += r.signed()
		gpu, number, rest := r.signed(), r.unsigned(), r.unsigned()
		count, named := rest>>flagBits, t.places[number]
		isPossible := count > 0 && count < maxCount && rank >= 0 && gpu >= frame.AnyGPU
		if named == nil || !isPossible {
			continue
		}
		sightings = append(sightings, *named)
		s := &sightings[len(sightings)-1]
		s.Rank, s.GPU, s.Count, s.Worker, s.Moved = rank, gpu, int(count), rest&isWorker != 0, rest&hasMoved != 0
	}
	return sightings
}

// varints gives zeros from the first number that is damaged or missing.
type varints struct{ data []byte }

func (r *varints) unsigned() uint64 {
	v, n := binary.Uvarint(r.data)
	r.skip(n)
	return v
}

func (r *varints) signed() int {
	v, n := binary.Varint(r.data)
	r.skip(n)
	return int(v)
}

func (r *varints) skip(n int) {
	if n <= 0 {
		n = len(r.data)
	}
	r.data = r.data[n:]
}
