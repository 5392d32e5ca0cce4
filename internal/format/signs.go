package format

import (
	"encoding/binary"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A file names each place once, in a "places" fact, and then refers to it by its
// number. The numbers start from 0 again with each "start" fact, so no file needs
// another.
//
// A sample's signs are one "signs" fact: varints, in base64. The first holds the
// flags of the whole, and then come four for each sighting:
//
//	its rank, less that of the sighting before (signed)
//	its GPU (signed)
//	the number of its place
//	its count, above two bits of flags

// maxPlaces bounds the table of places. After the last, numbers are used again.
const maxPlaces = 4096

const (
	isWriting, isStopped = 1, 2 // of the whole
	isWorker, hasMoved   = 1, 2 // of a sighting
	flagBits             = 2
)

// placeNumbers holds the places that a file has named.
type placeNumbers = map[frame.Place]uint64

type place struct {
	Number   uint64     `json:"n"`
	Phase    string     `json:"phase,omitempty"`
	File     string     `json:"file,omitempty"`
	Line     int        `json:"line,omitempty"`
	Function string     `json:"function,omitempty"`
	In       string     `json:"in,omitempty"`
	Wait     frame.Wait `json:"wait,omitempty"`
}

func (e *Encoder) signs(s frame.Signs) {
	if len(s.Sightings) == 0 && !s.Writing && !s.Stopped {
		return
	}
	if e.places == nil || len(e.places)+len(s.Sightings) > maxPlaces {
		e.places = placeNumbers{}
	}
	var added []place
	data, rank := binary.AppendUvarint(nil, flag(s.Writing, isWriting)|flag(s.Stopped, isStopped)), 0
	for _, seen := range s.Sightings {
		n, known := e.places[seen.Place]
		if p := seen.Place; !known {
			n = uint64(len(e.places))
			e.places[p], added = n, append(added, place{n, p.Phase, p.File, p.Line, p.Function, p.In, p.Wait})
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
	e.fact("signs", Fact{Signs: data})
}

func flag(isSet bool, bit uint64) uint64 {
	if isSet {
		return bit
	}
	return 0
}

// A placeTable holds the places that a file has named.
type placeTable map[uint64]frame.Place

func (t placeTable) add(places []place) {
	for _, p := range places {
		if p.Number == 0 {
			clear(t)
		}
		if p.Number < maxPlaces {
			t[p.Number] = frame.Place{Phase: p.Phase, Call: frame.Call{File: p.File, Line: p.Line, Function: p.Function}, In: p.In, Wait: p.Wait}
		}
	}
}

// signs decodes a fact. It leaves out the sightings at places that were not named.
func (t placeTable) signs(data []byte) frame.Signs {
	const maxCount = 1 << 24 // so that no sum of a damaged file's counts overflows
	r := varints{data: data}
	flags := r.unsigned()
	s, rank := frame.Signs{Writing: flags&isWriting != 0, Stopped: flags&isStopped != 0}, 0
	const leastBytes = 4 // of a sighting
	s.Sightings = slices.Grow(s.Sightings, len(r.data)/leastBytes)
	for len(r.data) > 0 {
		rank += r.signed()
		gpu, number, rest := r.signed(), r.unsigned(), r.unsigned()
		count := rest >> flagBits
		if p, named := t[number]; named && count > 0 && count < maxCount && rank >= 0 && gpu >= frame.AnyGPU {
			s.Sightings = append(s.Sightings, frame.Sighting{
				Rank: rank, GPU: gpu, Worker: rest&isWorker != 0, Place: p, Count: int(count), Moved: rest&hasMoved != 0,
			})
		}
	}
	return s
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
