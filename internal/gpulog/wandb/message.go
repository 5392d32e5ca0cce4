package wandb

import (
	"iter"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is an encoded protobuf message. Its methods pass over what they cannot parse.
type message []byte

// A field is a number, or else a string or a message.
type field struct {
	number uint64
	message
}

func (m message) fields() iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		for rest := []byte(m); ; {
			id, kind, n := protowire.ConsumeTag(rest)
			if n < 0 {
				return
			}
			rest = rest[n:]
			var f field
			switch kind {
			case protowire.VarintType:
				f.number, n = protowire.ConsumeVarint(rest)
			case protowire.BytesType:
				f.message, n = protowire.ConsumeBytes(rest)
			default:
				n = protowire.ConsumeFieldValue(id, kind, rest)
			}
			if n < 0 || !yield(id, f) {
				return
			}
			rest = rest[n:]
		}
	}
}

// get returns the first field with an id, or the zero field.
func (m message) get(id protowire.Number) field {
	for each, f := range m.fields() {
		if each == id {
			return f
		}
	}
	return field{}
}

func (m message) text(id protowire.Number) string { return string(m.get(id).message) }

// time reads a google.protobuf.Timestamp.
func (m message) time() time.Time {
	const seconds, nanoseconds = 1, 2
	return unixTime(float64(m.get(seconds).number) + float64(m.get(nanoseconds).number)/1e9)
}

// unixTime returns the zero time for one at which no run can have been.
func unixTime(seconds float64) time.Time {
	const earliest, latest = 1e9, 5e9 // in 2001 and 2128
	if seconds >= earliest && seconds <= latest {
		return time.UnixMicro(int64(math.Round(seconds * 1e6)))
	}
	return time.Time{}
}

// item reads an item of a history or stats record: a key, and a value in JSON.
func (m message) item() (key, value []byte) {
	const plainKey, nestedKey, valueJSON = 1, 2, 16
	for id, f := range m.fields() {
		switch {
		case id == valueJSON:
			value = f.message
		case id != plainKey && id != nestedKey:
		case key == nil:
			key = f.message
		default:
			key = append(append(key[:len(key):len(key)], '.'), f.message...)
		}
	}
	return key, value
}

// number reads a value as Python writes it, with NaN and Infinity.
func number(value []byte) (float64, bool) {
	const longest = 32
	if len(value) > longest {
		return 0, false
	}
	n, err := strconv.ParseFloat(string(value), 64)
	return n, err == nil
}
