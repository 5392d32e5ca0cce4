// Numbers and times as text.

const minute = 60, hour = 3600, day = 86400;
const multiples = (unit, counts) => counts.map(n => n * unit);

// The distances at which the ticks of a time axis may stand.
export const roundTimes = [
	...multiples(1, [1, 2, 5, 10, 15, 30]), ...multiples(minute, [1, 2, 5, 10, 15, 30]),
	...multiples(hour, [1, 2, 3, 6, 12]), ...multiples(day, [1, 2, 4, 7, 14, 28, 56, 182, 364]),
];

// duration gives "0s", "1m30s" or "2d4h".
export function duration(seconds) {
	let text = "", left = Math.round(seconds);
	for (const [unit, letter] of [[day, "d"], [hour, "h"], [minute, "m"], [1, "s"]]) {
		if (left >= unit) text += Math.floor(left / unit) + letter;
		left %= unit;
	}
	return text || "0s";
}

// clock gives a time of day, with the date if it is asked for.
export function clock(seconds, withDate) {
	return new Date(1000 * seconds).toISOString().slice(withDate ? 0 : 11, 19).replace("T", " ");
}

// quantity gives a value with so many digits at most, and its unit: "85%", "1,200 W" or "2.5e-5".
export function quantity(value, unit, digits) {
	const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
	const text = size >= 1e5 || size > 0 && size < 1e-3 ? rounded.toExponential().replace("+", "") : rounded.toLocaleString("en", {maximumSignificantDigits: digits});
	return unit === "" || unit === "%" ? text + unit : `${text}\u00a0${unit}`;
}
