// Compare one score of two runs, as `paired` in benchseal/analysis/scores.py does. A test holds the two equal.
const paired = (() => {
  const [ALPHA, Z] = [0.05, 1.959963984540054];
  const sum = (values) => values.reduce((total, value) => total + value, 0);

  function boundary(beyond, low, high) {
    for (let step = 0; step < 60; step += 1) {
      const middle = (low + high) / 2;
      if (beyond(middle)) high = middle;
      else low = middle;
    }
    return (low + high) / 2;
  }

  // In logarithms, since 2 to the power of a thousand flips is no double.
  function mcnemar(gained, lost) {
    const flips = gained + lost;
    let [chance, tail] = [-flips * Math.LN2, 0];
    for (let count = 0; count <= Math.min(gained, lost); count += 1) {
      tail += Math.exp(chance);
      chance += Math.log((flips - count) / (count + 1));
    }
    return Math.min(1, 2 * tail);
  }

  function tango(gained, lost, total) {
    const tooHigh = (change, z) => {
      const linear = (2 * total - gained + lost) * change - gained - lost;
      const root = Math.sqrt(Math.max(0, linear ** 2 + 8 * total * lost * change * (1 - change)));
      const variance = total * ((root - linear) / (2 * total) + change * (1 - change));
      return gained - lost - total * change < z * Math.sqrt(Math.max(0, variance));
    };
    const seen = (gained - lost) / total;
    return [boundary((change) => tooHigh(change, Z), -1, seen), boundary((change) => tooHigh(change, -Z), seen, 1)];
  }

  // The chance that |t| is below sqrt(freedom) * tan(angle).
  function inside(angle, freedom) {
    const odd = freedom % 2;
    let [term, series] = [odd ? Math.cos(angle) : 1, 0];
    for (let power = odd; power < freedom - 1; power += 2) {
      series += term;
      term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
    }
    return odd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series;
  }

  function student(changes, gained, lost) {
    const [count, freedom] = [changes.length, changes.length - 1];
    const mean = sum(changes) / count;
    if (new Set(changes).size < 2) return { p: mcnemar(gained, lost), interval: freedom ? [mean, mean] : null };
    const error = Math.sqrt(sum(changes.map((change) => (change - mean) ** 2)) / freedom / count);
    const critical = boundary((angle) => inside(angle, freedom) >= 1 - ALPHA, 0, Math.PI / 2);
    const half = Math.sqrt(freedom) * Math.tan(critical) * error;
    const p = Math.max(0, 1 - inside(Math.atan2(Math.abs(mean), error * Math.sqrt(freedom)), freedom));
    return { p, interval: [mean - half, mean + half] };
  }

  // A score is {isVerdict, lowerIsBetter, values}. Gives null if the two share no task.
  return (before, after) => {
    const tasks = Object.keys(before.values).filter((task) => Object.hasOwn(after.values, task));
    if (!tasks.length) return null;
    const change = (task) => after.values[task] - before.values[task];
    const sign = before.lowerIsBetter ? -1 : 1;
    const gained = tasks.filter((task) => sign * change(task) > 0);
    const lost = tasks.filter((task) => sign * change(task) < 0);
    const isVerdict = before.isVerdict && after.isVerdict;
    const test =
      isVerdict && tasks.every((task) => Number.isInteger(change(task)))
        ? { p: mcnemar(gained.length, lost.length), interval: tango(gained.length, lost.length, tasks.length) }
        : student(tasks.map(change), gained.length, lost.length);
    if (isVerdict) test.p = Math.max(test.p, mcnemar(gained.length + lost.length, 0));
    return { shared: tasks.length, isVerdict, change: sum(tasks.map(change)) / tasks.length, gained, lost, ...test, significant: test.p < ALPHA };
  };
})();
