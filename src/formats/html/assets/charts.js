// Draws the devices' trends on one axis of time, with one cursor.
if (byId('trend-data')) {
  const {devices, reasons} = dataOf('trend-data');
  const [LEFT, RIGHT, TOP, COLORS] = [64, 12, 8, 8];
  const percent = (value) => `${brief(value)}%`;
  const size = (mib) => mib >= 1024 ? `${brief(mib / 1024)} GiB` : `${brief(mib)} MiB`;
  const FIGURES = [
    {key: 'power', title: 'Power', height: 130, spell: (value) => `${brief(value)} W`},
    {key: 'clock', title: 'Clock', spell: (value) => `${Math.round(value)} MHz`},
    {key: 'throttled', title: 'Throttled', height: 44, top: 100, spell: percent},
    {key: 'temperature', title: 'Temperature', floats: true, spell: (value) => `${brief(value)} °C`},
    {key: 'memory', title: 'Device memory', isSize: true, spell: size},
    {key: 'allocated', title: 'Allocated memory', dashed: 'reserved', isSize: true, spell: size},
    {key: 'busy', title: 'GPU busy', top: 100, spell: percent},
  ];
  const root = byId('charts');
  const whole = [Math.min(...devices.map((it) => it.start)), Math.max(...devices.map((it) => it.end))];
  const finest = Math.min(...devices.map((it) => it.bin));
  whole[1] = Math.max(whole[1], whole[0] + finest);
  let [from, to] = whole;
  let width = 0;
  let cursor = null;
  let dragStart = null;

  const xOf = (time) => LEFT + (time - from) / (to - from) * (width - LEFT - RIGHT);
  const timeOf = (event) => {
    const x = event.clientX - root.getBoundingClientRect().left;
    return clamp(from + (x - LEFT) / (width - LEFT - RIGHT) * (to - from), from, to);
  };
  const spread = (value) => Array.isArray(value) ? value : [value, value, value];
  const binAt = (device, time) => Math.floor((time - device.start) / device.bin);
  const shown = (key) => devices.filter((device) => device.isShown && device[key]);
  const seconds = (time) => time.toFixed(clamp(Math.ceil(-Math.log10(finest)), 0, 9));

  function draw(parent, name, attributes) {
    const node = document.createElementNS(parent.namespaceURI.replace('1999/xhtml', '2000/svg'), name);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return parent.appendChild(node);
  }

  // The stretches of known bins that are in view. Each bin has its edges in pixels.
  function stretches(device, key) {
    const all = [[]];
    const last = Math.min(binAt(device, to), device[key].length - 1);
    for (let at = Math.max(binAt(device, from), 0); at <= last; at++) {
      const start = device.start + at * device.bin;
      const [low, mean, high] = spread(device[key][at]);
      const left = xOf(Math.max(start, from));
      const right = xOf(Math.min(start + device.bin, to, device.end));
      if (mean !== null) all.at(-1).push({left, right, low, mean, high});
      else if (all.at(-1).length) all.push([]);
    }
    return all.filter((bins) => bins.length);
  }

  function timeTicks() {
    const least = (to - from) / (width / 110);
    const step = least < 10 || least > 43200 ? roundStep(least) :
        [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].find((it) => it >= least);
    const [unit, name] = step >= 3600 ? [3600, 'h'] : step >= 60 ? [60, 'min'] : to < 1 ? [1e-3, 'ms'] : [1, 's'];
    const ticks = [];
    for (let at = Math.ceil(from / step); at * step <= to; at++) {
      ticks.push({x: xOf(at * step), label: `${Number((at * step / unit).toPrecision(9))} ${name}`});
    }
    return ticks;
  }

  function scaleOf(figure, bins) {
    if (figure.top) return {low: 0, high: figure.top, step: figure.height ? 100 : 50};
    const least = figure.floats && bins.length ? bins.reduce((it, bin) => Math.min(it, bin.low), Infinity) - 1 : 0;
    const most = bins.reduce((it, bin) => Math.max(it, bin.high), least + Math.max(figure.floats ? 4 : 1e-3, Math.abs(least) / 100));
    const unit = figure.isSize && most >= 1024 ? 1024 : 1;
    const step = roundStep((most - least) / unit / (figure.height ? 4 : 3)) * unit;
    return {low: Math.floor(least / step) * step, high: most + (most - least) * 0.06, step};
  }

  function shadeThrottling(svg, bottom) {
    const group = draw(svg, 'g', {class: 'throttling'});
    for (const device of shown('throttled')) {
      const bins = stretches(device, 'throttled').flat().filter((bin) => bin.mean > 0);
      const d = bins.map(({left, right}) => `M${left},${TOP}H${right}V${bottom}H${left}Z`).join('');
      draw(group, 'path', {d});
    }
  }

  function whoIsThrottled() {
    return shown('throttled').flatMap((device) => {
      const inView = device.reasons.slice(Math.max(binAt(device, from), 0), Math.max(binAt(device, to) + 1, 0));
      const words = [...new Set(inView)].filter(Boolean).map((each) => reasons[each]);
      return words.length ? `${device.label} by ${words.join(', ')}` : [];
    }).join('; ');
  }

  function drawChart(chart, isLast) {
    const {figure} = chart;
    const bottom = TOP + (figure.height ?? (charts.length < 3 ? 130 : 72));
    chart.svg?.remove();
    const svg = chart.svg = draw(chart.box, 'svg', {
      viewBox: `0 0 ${width} ${bottom + (isLast ? 24 : 6)}`, role: 'img', 'aria-label': figure.title,
    });
    const lines = [figure.dashed, figure.key].flatMap(
        (key) => shown(key).map((device) => ({device, key, parts: stretches(device, key)})).reverse());
    const own = lines.filter(({key}) => key === figure.key).flatMap(({parts}) => parts.flat());
    const scale = scaleOf(figure, lines.flatMap(({parts}) => parts.flat()));
    const yOf = (value) => (bottom - (value - scale.low) / (scale.high - scale.low) * (bottom - TOP)).toFixed(1);
    chart.atRest = own.length === 0 ? 'unknown' : figure.key === 'throttled' ? whoIsThrottled() : figure.top ? '' :
        `peak ${figure.spell(own.reduce((it, bin) => Math.max(it, bin.high), -Infinity))}`;

    shadeThrottling(svg, bottom);
    for (let value = scale.low; value <= scale.high; value += scale.step) {
      draw(svg, 'path', {class: 'grid', d: `M${LEFT},${yOf(value)}H${width - RIGHT}`});
      draw(svg, 'text', {x: LEFT - 6, y: yOf(value), class: 'value'}).textContent = value ? figure.spell(value) : '0';
    }
    for (const {x, label} of timeTicks()) {
      draw(svg, 'path', {class: 'grid', d: `M${x},${TOP}V${bottom}`});
      if (isLast && x < width - 24) draw(svg, 'text', {x, y: bottom + 17, class: 'time'}).textContent = label;
    }
    for (const {device, key, parts} of lines) {
      const group = draw(svg, 'g', {class: `series ${key === figure.dashed ? 'dashed' : ''}`});
      group.style.color = device.color;
      const steps = (bins, part) => bins.flatMap(
          (bin) => [bin.left, bin.right].map((x) => `${x.toFixed(1)},${yOf(part ? bin[part] : scale.low)}`));
      const area = (upper, lower) => parts.map((bins) => `M${steps(bins, upper).concat(steps(bins, lower).reverse()).join('L')}Z`).join('');
      if (key === figure.key && shown(key).length === 1) draw(group, 'path', {class: 'area', d: area('mean')});
      if (key === figure.key && device.hasColor) draw(group, 'path', {class: 'band', d: area('high', 'low')});
      draw(group, 'path', {class: 'line', d: parts.map((bins) => `M${steps(bins, 'mean').join('L')}`).join('')});
    }
    chart.cursor = draw(svg, 'rect', {class: 'cursor', y: TOP, height: bottom - TOP});
  }

  function describe(figure, device, isAlone) {
    const at = binAt(device, Math.min(cursor, to - finest / 1e3));
    const [low, mean, high] = spread(device[figure.key][at] ?? null);
    if (mean === null) return 'unknown';
    let text = figure.spell(mean);
    if (!isAlone && figure.key !== 'throttled') return text;
    if (figure.spell(low) !== figure.spell(high)) text += ` (${figure.spell(low)} to ${figure.spell(high)})`;
    if (figure.key === 'throttled' && device.reasons[at]) text += ` by ${reasons[device.reasons[at]]}`;
    const reserved = device[figure.dashed]?.[at];
    return reserved ? `${text}, ${figure.spell(spread(reserved)[1])} reserved` : text;
  }

  function drawCursor() {
    const isZoomed = to - from < whole[1] - whole[0];
    byId('unzoom').hidden = !isZoomed;
    byId('moment').value = cursor !== null ? `at ${seconds(cursor)} s` :
        isZoomed ? `${seconds(from)} s to ${seconds(to)} s` : 'Drag to zoom';
    for (const {figure, values, atRest, cursor: mark} of charts) {
      const edges = [cursor ?? from, dragStart ?? cursor ?? from].map(xOf);
      mark.setAttribute('x', Math.min(...edges));
      mark.setAttribute('width', cursor === null ? 0 : Math.abs(edges[0] - edges[1]) || 0.01);
      values.textContent = cursor === null ? atRest : '';
      if (cursor === null) continue;
      const listed = shown(figure.key).slice(0, COLORS);
      for (const device of listed) {
        const textContent = describe(figure, device, listed.length <= 2);
        append(values, 'span', {textContent}).style.setProperty('--color', device.color);
      }
    }
  }

  function drawAll() {
    width = Math.max(root.clientWidth, 200);
    for (const chart of charts) drawChart(chart, chart === charts.at(-1));
    drawCursor();
  }

  function zoom(centre, length) {
    length = Math.max(length, 8 * finest);
    if (length >= whole[1] - whole[0]) {
      [from, to] = whole;
    } else {
      from = clamp(centre - length / 2, whole[0], whole[1] - length);
      to = from + length;
    }
    drawAll();
  }

  const charts = FIGURES.filter(({key}) => devices.some((device) => device[key])).map((figure) => {
    const box = append(root, 'figure', {id: `${figure.key}-chart`});
    const caption = append(box, 'figcaption');
    const hasDashed = devices.some((device) => device[figure.dashed]);
    append(caption, 'b', {textContent: figure.title, className: figure.key});
    if (hasDashed) append(caption, 'small', {textContent: `dashed: ${figure.dashed}`});
    return {figure, box, values: append(caption, 'span', {className: 'key'})};
  });

  [...byId('legend').children].forEach((button, at) => {
    const device = Object.assign(devices[at], {label: button.textContent, isShown: true, hasColor: at < COLORS});
    device.color = device.hasColor ? `var(--c${at})` : 'var(--faint)';
    button.style.setProperty('--color', device.color);
    // The first click leaves that device alone, and later ones add to it.
    button.addEventListener('click', () => {
      if (devices.every((it) => it.isShown)) devices.forEach((it) => it.isShown = false);
      device.isShown = !device.isShown;
      if (!devices.some((it) => it.isShown)) devices.forEach((it) => it.isShown = true);
      devices.forEach((it, place) => byId('legend').children[place].ariaPressed = it.isShown);
      drawAll();
    });
  });

  root.addEventListener('pointerdown', (event) => {
    dragStart = cursor = timeOf(event);
    root.setPointerCapture(event.pointerId);
  });
  root.addEventListener('pointermove', (event) => {
    cursor = timeOf(event);
    drawCursor();
  });
  root.addEventListener('pointerup', () => {
    const start = dragStart ?? cursor;
    dragStart = null;
    if (Math.abs(xOf(start) - xOf(cursor)) > 4) zoom((start + cursor) / 2, Math.abs(cursor - start));
  });
  for (const name of ['pointerleave', 'pointercancel', 'blur']) {
    root.addEventListener(name, () => {
      dragStart = cursor = null;
      drawCursor();
    });
  }
  root.addEventListener('keydown', (event) => {
    const move = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    const factor = {'+': 0.5, '=': 0.5, '-': 2, Escape: Infinity}[event.key];
    if ((!move && !factor) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    cursor ??= (from + to) / 2;
    if (factor) return zoom(cursor, (to - from) * factor);
    cursor = clamp(cursor + move * Math.max(finest, (to - from) / (event.shiftKey ? 10 : 100)), ...whole);
    cursor < from || cursor > to ? zoom(cursor, to - from) : drawCursor();
  });
  root.addEventListener('dblclick', () => zoom(0, Infinity));
  byId('unzoom').addEventListener('click', () => zoom(0, Infinity));
  addEventListener('resize', drawAll);
  drawAll();
}
