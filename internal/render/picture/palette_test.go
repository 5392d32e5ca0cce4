package picture_test

import (
	"math"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

type matrix [3][3]float64

func (m matrix) times(v [3]float64) (w [3]float64) {
	for i, row := range m {
		w[i] = max(row[0]*v[0]+row[1]*v[1]+row[2]*v[2], 0)
	}
	return w
}

// visions turn linear RGB into what is seen, by the model of Machado, Oliveira and Fernandes (2009).
var visions = map[string]matrix{
	"full":         {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
	"protanopia":   {{0.152, 1.053, -0.205}, {0.115, 0.786, 0.099}, {-0.004, -0.048, 1.052}},
	"deuteranopia": {{0.367, 0.861, -0.228}, {0.280, 0.673, 0.047}, {-0.012, 0.043, 0.969}},
	"tritanopia":   {{1.256, -0.077, -0.179}, {-0.078, 0.931, 0.148}, {0.005, 0.691, 0.304}},
}

// lab returns a colour in CIELAB, where a distance of about 2 can just be seen.
func lab(c picture.RGB, vision matrix) [3]float64 {
	var linear [3]float64
	r, g, b, _ := c.RGBA()
	for i, channel := range []uint32{r, g, b} {
		linear[i] = math.Pow(float64(channel)/0xffff, 2.2)
	}
	xyz := matrix{{0.434, 0.376, 0.190}, {0.213, 0.715, 0.072}, {0.018, 0.109, 0.873}}.times(vision.times(linear))
	x, y, z := math.Cbrt(xyz[0]), math.Cbrt(xyz[1]), math.Cbrt(xyz[2])
	return [3]float64{116*y - 16, 500 * (x - y), 200 * (y - z)}
}

func xterm(index uint8) picture.RGB {
	if index >= 232 {
		return 0x010101 * picture.RGB(8+10*(index-232))
	}
	levels, i := []picture.RGB{0, 95, 135, 175, 215, 255}, index-16
	return levels[i/36]<<16 | levels[i/6%6]<<8 | levels[i%6]
}

func TestColorsCanBeToldApart(t *testing.T) {
	const minDistance = 18
	for theme, pick := range map[string]func(picture.Color) picture.RGB{
		"light":    func(c picture.Color) picture.RGB { return c.Light },
		"dark":     func(c picture.Color) picture.RGB { return c.Dark },
		"terminal": func(c picture.Color) picture.RGB { return xterm(c.Terminal) },
	} {
		for name, vision := range visions {
			for one := range budget.NumParts {
				for other := range one {
					a, b := lab(pick(picture.Palette[one]), vision), lab(pick(picture.Palette[other]), vision)
					if d := math.Hypot(a[0]-b[0], math.Hypot(a[1]-b[1], a[2]-b[2])); d < minDistance {
						t.Errorf("%s, %s: %v and %v are only %.0f apart", theme, name, one, other, d)
					}
				}
			}
		}
	}
}
