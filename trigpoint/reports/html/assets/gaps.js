// The explorer's arithmetic. It follows core/bounds.py and core/disparities.py, and a browser test holds them equal.
const TAIL = 0.025;
const ALL_PAIRS_UP_TO = 150;
const RATES = {
  selection_rate: [["fp", "tp", "selected"], ["tn", "fp", "fn", "tp", "unselected", "selected"]],
  base_rate: [["fn", "tp"], ["tn", "fp", "fn", "tp"]],
  accuracy: [["tn", "tp"], ["tn", "fp", "fn", "tp"]],
  tpr: [["tp"], ["fn", "tp"]],
  fpr: [["fp"], ["tn", "fp"]],
  ppv: [["tp"], ["fp", "tp"]],
};
const SIDES = { negative: ["tn", "fp"], positive: ["fn", "tp"], unlabelled: ["unselected", "selected"] };

function logGamma(x) {
  let product = 1;
  for (; x < 15; x += 1) product *= x;
  const inverse = 1 / (x * x);
  const series = (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / x;
  return (x - 0.5) * Math.log(x) - x + 0.5 * Math.log(2 * Math.PI) + series - Math.log(product);
}

// The regularised incomplete beta function, by its continued fraction.
function betaShare(x, a, b, logBeta) {
  if (x > (a + 1) / (a + b + 2)) return 1 - betaFraction(1 - x, b, a, logBeta);
  return betaFraction(x, a, b, logBeta);
}

function betaFraction(x, a, b, logBeta) {
  let c = 1, d = 1 / (1 - (a + b) * x / (a + 1) || 1e-300), fraction = d;
  for (let step = 2; step < 200000; step++) {
    const m = step >> 1;
    const term = x * (step % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + step - 1) * (a + step));
    d = 1 / (1 + term * d || 1e-300);
    c = 1 + term / c || 1e-300;
    fraction *= c * d;
    if (step % 2 && Math.abs(c * d - 1) < 1e-14) break;
  }
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta) * fraction / a;
}

// Clopper and Pearson's lower bound.
function exactLow(hits, size, tail) {
  if (hits <= 0) return 0;
  const a = hits, b = size - hits + 1, logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  let low = 0, high = Math.min(1, hits / size);
  while (high - low > 1e-11) {
    const middle = (low + high) / 2;
    if (betaShare(middle, a, b, logBeta) < tail) low = middle; else high = middle;
  }
  return (low + high) / 2;
}

function exactBounds({ value, size }, tail) {
  const hits = Math.round(value * size * 1e6) / 1e6, misses = Math.round((size - hits) * 1e6) / 1e6;
  return { value, low: exactLow(hits, size, tail), high: 1 - exactLow(misses, size, tail) };
}

// A group's rows in each state when those in bin `at` and above are selected.
function tallyAt(group, at) {
  const tally = {};
  for (const [label, states] of Object.entries(SIDES)) {
    for (const state of states) tally[state] = { n: 0, weight: 0, squares: 0 };
    for (const [bin, n, weight = n, squares = n] of group[label] ?? []) {
      const amount = tally[states[bin >= at ? 1 : 0]];
      amount.n += n;
      amount.weight += weight;
      amount.squares += squares;
    }
  }
  return tally;
}

function total(tallies, states, part) {
  let sum = 0;
  for (const tally of tallies) for (const state of states) sum += tally[state][part];
  return sum;
}

// Null where the rate is undefined. `size` is Kish's effective sample size.
function rateOf(metric, tallies) {
  const [hits, among] = RATES[metric], weight = total(tallies, among, "weight");
  if (!weight) return null;
  return { value: Math.min(1, total(tallies, hits, "weight") / weight), size: weight ** 2 / total(tallies, among, "squares") };
}

const highest = (items, of) => items.reduce((best, each) => Math.max(best, of(each)), -Infinity);
const spread = (items, top, bottom) => highest(items, (each) => each[top]) + highest(items, (each) => -each[bottom]);

// The largest gap in any of the metrics, or null. Its lower bound is corrected for the number of pairs of groups.
function gapOf(metrics, tallies) {
  const sets = metrics.map((metric) => tallies.map((tally) => rateOf(metric, [tally])).filter(Boolean));
  if (sets.some((levels) => levels.length < 2)) return null;
  const count = sets.flat().length, pairs = sets.reduce((sum, { length }) => sum + length * (length - 1) / 2, 0);
  const crowded = count > ALL_PAIRS_UP_TO;
  let value = 0, low = 0, high = 0;
  for (const levels of sets) {
    const plain = levels.map((level) => exactBounds(level, crowded ? TAIL / 2 : TAIL));
    const strict = levels.map((level) => exactBounds(level, TAIL / (crowded ? count : pairs)));
    value = Math.max(value, spread(plain, "value", "value"));
    low = Math.max(low, crowded ? spread(strict, "low", "high") : overPairs(strict, (a, b) => -Math.hypot(a.value - a.low, b.high - b.value)));
    high = Math.max(high, crowded ? spread(plain, "high", "low") : overPairs(plain, (a, b) => Math.hypot(a.high - a.value, b.value - b.low)));
  }
  return { value, ci: [low, high], certain: low > 0 };
}

function overPairs(levels, reach) {
  return highest(levels, (a) => highest(levels, (b) => (a === b ? -Infinity : a.value - b.value + reach(a, b))));
}
