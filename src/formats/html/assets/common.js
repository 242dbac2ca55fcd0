// The scripts of this folder are joined into one. They set text, and never markup.
const byId = (id) => document.getElementById(id);
const dataOf = (id) => byId(id) && JSON.parse(byId(id).textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const brief = (value) => Number(value.toPrecision(3)).toLocaleString('en-US', {maximumFractionDigits: 6});

function append(parent, name, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(name), properties));
}

function duration(seconds) {
  const size = Math.abs(seconds);
  if (size === 0 || size >= 1) return `${brief(seconds)} s`;
  return size >= 1e-3 ? `${brief(seconds * 1e3)} ms` : `${brief(seconds * 1e6)} us`;
}

// The smallest of 1, 2 and 5 times a power of ten that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999) * power;
}

document.documentElement.classList.add('has-script');
