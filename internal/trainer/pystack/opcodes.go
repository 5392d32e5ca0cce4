package pystack

// Opcodes are the numbers of the instructions that show a wait for the GPU. The forms
// into which Python specializes an instruction count too, unless they are for its own types.
type Opcodes struct {
	Call      []byte
	Attribute []byte // loads one, or a method
	Global    []byte
	Name      []byte // loads a name in a module's or a cell's code
	Null      []byte // is pushed beside a callable
	Extended  []byte // holds the higher bits of the next one's argument
	Converts  []byte // turns a value into a truth value or text
	Subscript []byte
	Binary    []byte // its argument says which operator
	Compare   []byte // its argument says whether the result is turned into a truth value
}

// OpcodesOf holds those of each supported version of Python 3, by its minor number.
// A test checks each against that version.
var OpcodesOf = map[int]Opcodes{
	10: {
		Call:      []byte{131, 141, 142, 161},
		Attribute: []byte{106, 160},
		Global:    []byte{116}, Name: []byte{101}, Extended: []byte{144},
		Converts: []byte{12, 22, 111, 112, 114, 115, 155}, Subscript: []byte{25, 60},
	},
	11: {
		Call:      []byte{22, 23, 24, 64, 65, 66, 67, 72, 73, 76, 77, 78, 79, 80, 81, 113, 121, 127, 141, 142, 143, 166, 171},
		Attribute: []byte{39, 40, 41, 42, 43, 56, 57, 58, 59, 62, 63, 106, 160},
		Global:    []byte{47, 48, 55, 116}, Name: []byte{101}, Null: []byte{2}, Extended: []byte{34, 144},
		Converts: []byte{12, 111, 112, 114, 115, 155, 175, 176}, Subscript: []byte{17, 25, 60, 168}, Binary: []byte{3, 122},
	},
	12: {
		Call:      []byte{23, 24, 28, 29, 34, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 56, 142, 171, 241, 244},
		Attribute: []byte{70, 72, 73, 76, 77, 78, 79, 80, 81, 82, 106},
		Global:    []byte{111, 112, 116}, Name: []byte{101}, Null: []byte{2}, Extended: []byte{144},
		Converts: []byte{12, 114, 115, 155, 249, 250}, Subscript: []byte{25, 60}, Binary: []byte{122},
	},
	13: {
		Call:      []byte{53, 54, 57, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181, 244, 245, 246},
		Attribute: []byte{82, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202},
		Global:    []byte{91, 203, 204}, Name: []byte{92}, Null: []byte{34}, Extended: []byte{71},
		Converts: []byte{14, 15, 40}, Subscript: []byte{5, 39}, Binary: []byte{45}, Compare: []byte{58},
	},
	14: {
		Call:      []byte{4, 52, 55, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 250, 251, 252},
		Attribute: []byte{80, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188, 189},
		Global:    []byte{92, 192, 193}, Name: []byte{93}, Null: []byte{33}, Extended: []byte{69},
		Converts: []byte{12, 13, 39}, Subscript: []byte{38}, Binary: []byte{44}, Compare: []byte{56},
	},
	15: {
		Call:      []byte{4, 50, 53, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 166, 167, 168, 249, 250, 251},
		Attribute: []byte{79, 183, 184, 185, 186, 187, 188, 189, 190, 191, 192, 193, 194, 195},
		Global:    []byte{91, 196, 197}, Name: []byte{92}, Null: []byte{31}, Extended: []byte{67},
		Converts: []byte{12, 13, 37}, Subscript: []byte{36}, Binary: []byte{42}, Compare: []byte{54},
	},
}
