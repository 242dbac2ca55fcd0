// Draws ranks by steps. Its colours are translucent, so that one picture suits both themes.
if (byId('heat-data')) {
  const data = dataOf('heat-data');
  const [MOST_ROWS, HIGHEST] = [128, 24];
  const [WARM, COOL] = ['240 78 35', '56 132 255'];
  const known = (values) => values.filter((value) => value !== null).sort((a, b) => a - b);
  const quantile = (sorted, share) => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
  const steps = known(data.step_ms.flat());
  const usualStep = quantile(steps, 0.5);
  const latest = Math.max(0, ...data.late_us.map((row) => quantile(known(row), 0.95)));
  const peaks = data.stragglers.map((rank) => known(data.late_us[data.ranks.indexOf(rank)] ?? []).at(-1) ?? 0);
  // The floors on `reach` keep jitter from looking like a fault.
  const lateFloor = peaks.length ? Math.max(...peaks) / 2 : usualStep * 1e3 / 25 || 3 * latest;
  const figures = [
    {title: 'Late at a collective', cells: data.late_us, unit: 1e-6, middle: 0,
     reach: Math.max(latest, lateFloor, 1), words: ['early', 'late']},
    {title: 'Step time', cells: data.step_ms, unit: 1e-3, middle: usualStep,
     reach: Math.max(quantile(steps, 0.99) - usualStep, usualStep / 10, 1e-6)},
  ].filter(({cells}) => cells.some((row) => row.some((value) => value !== null)));
  const [canvas, mark] = byId('heat-cells').children;
  const columns = data.columns.length;
  let figure = null;
  let rows = [];  // Each lists places in `data.ranks`, and shows the highest of them.
  let chosen = null;

  function colorOf(share) {
    return `rgb(${share > 0 ? WARM : COOL} / ${Math.min(Math.abs(share), 1) ** 1.4})`;
  }

  function spell(value) {
    if (!figure.words || value === 0) return duration(value * figure.unit);
    return `${duration(Math.abs(value) * figure.unit)} ${figure.words[Number(value > 0)]}`;
  }

  function highestIn(row, column) {
    const valueOf = (place) => figure.cells[place][column] ?? -Infinity;
    const place = rows[row].reduce((best, each) => valueOf(each) > valueOf(best) ? each : best);
    return {rank: data.ranks[place], value: figure.cells[place][column]};
  }

  function chooseRows() {
    const places = data.ranks.map((rank, place) => place);
    if (byId('heat-rows').selectedIndex === 1) {
      const means = figure.cells.map(known).map((row) => row.length ? row.reduce((a, b) => a + b) / row.length : -1e30);
      return places.sort((a, b) => means[b] - means[a]).slice(0, HIGHEST).map((place) => [place]);
    }
    const each = Math.ceil(places.length / MOST_ROWS);
    return places.filter((place) => place % each === 0).map((first) => places.slice(first, first + each));
  }

  function labelRanks(rowHeight) {
    const axis = byId('heat-ranks');
    axis.replaceChildren();
    const taken = [];
    const label = (row, rank, className) => {
      const top = (row + 0.5) * rowHeight;
      if (taken.some((other) => Math.abs(other - top) < 14)) return;
      taken.push(top);
      append(axis, 'span', {textContent: `rank ${rank}`, className}).style.top = `${top}px`;
    };
    for (const rank of data.stragglers) {
      const row = rows.findIndex((places) => places.some((place) => data.ranks[place] === rank));
      if (row >= 0) label(row, rank, 'straggler');
    }
    const every = rowHeight >= 14 ? 1 : 2 ** Math.ceil(Math.log2(24 / rowHeight));
    rows.forEach((places, row) => row % every === 0 && label(row, data.ranks[places[0]], ''));
  }

  function drawHeat() {
    figure = figures[byId('heat-figure').selectedIndex];
    rows = chooseRows();
    const rowHeight = clamp(Math.floor(400 / rows.length), 3, 28);
    const cellWidth = Math.ceil(2200 / columns);
    Object.assign(canvas, {width: columns * cellWidth, height: rows.length * rowHeight * 2});
    canvas.style.height = `${rows.length * rowHeight}px`;
    const pen = canvas.getContext('2d');
    const [across, down] = [cellWidth >= 16 ? 2 : 0, rowHeight >= 6 ? 2 : 0];
    for (let row = 0; row < rows.length; row++) {
      for (let column = 0; column < columns; column++) {
        const {value} = highestIn(row, column);
        if (value === null) continue;
        for (const color of ['rgb(128 138 155 / 0.14)', colorOf((value - figure.middle) / figure.reach)]) {
          pen.fillStyle = color;
          pen.fillRect(column * cellWidth, row * rowHeight * 2, cellWidth - across, rowHeight * 2 - down);
        }
      }
    }
    labelRanks(rowHeight);
    const scale = byId('heat-scale');
    const lowest = figure.words ? -figure.reach : Math.max(figure.middle - figure.reach, 0);
    const shares = [0, 1, 2, 3, 4, 5, 6].map((at) => lowest - figure.middle + (figure.middle + figure.reach - lowest) * at / 6);
    scale.replaceChildren(spell(lowest));
    append(scale, 'i').style.backgroundImage = `linear-gradient(90deg, ${shares.map((it) => colorOf(it / figure.reach))})`;
    scale.append(`${spell(figure.middle + figure.reach)} or more`);
    choose(null);
  }

  function choose(cell) {
    chosen = cell && [clamp(cell[0], 0, rows.length - 1), clamp(cell[1], 0, columns - 1)];
    mark.hidden = !chosen;
    const pooled = rows[0].length > 1 ? `A row shows the highest of ${rows[0].length} ranks. ` : '';
    byId('heat-cell').value = `${pooled}Blank is unknown.`;
    if (!chosen) return;
    const [row, column] = chosen;
    const {rank, value} = highestIn(row, column);
    const [first, count] = data.columns[column];
    const when = count > 1 ? `${data.unit}s ${first} to ${first + count - 1}` : `${data.unit} ${first}`;
    byId('heat-cell').value = `Rank ${rank}, ${when}: ${value === null ? 'unknown' : spell(value)}`;
    Object.assign(mark.style, {
      left: `${100 * column / columns}%`, width: `${100 / columns}%`,
      top: `${100 * row / rows.length}%`, height: `${100 / rows.length}%`,
    });
  }

  for (const {title} of figures) append(byId('heat-figure'), 'option', {textContent: title});
  for (let column = 0; column < columns; column += roundStep(Math.max(columns / 10, 1))) {
    const textContent = `${column === 0 ? `${data.unit} ` : ''}${data.columns[column][0]}`;
    append(byId('heat-steps'), 'span', {textContent}).style.left = `${100 * (column + 0.5) / columns}%`;
  }
  byId('heat-rows').hidden = data.ranks.length <= HIGHEST;
  byId('heat').hidden = figures.length === 0;
  byId('heat').addEventListener('change', drawHeat);
  canvas.addEventListener('pointermove', ({offsetX, offsetY}) => choose([
    Math.floor(offsetY / canvas.clientHeight * rows.length), Math.floor(offsetX / canvas.clientWidth * columns),
  ]));
  canvas.addEventListener('pointerleave', () => choose(null));
  byId('heat-map').addEventListener('keydown', (event) => {
    const move = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key];
    if (!move || event.altKey) return;
    event.preventDefault();
    choose(chosen ? [chosen[0] + move[0], chosen[1] + move[1]] : [0, 0]);
  });
  if (figures.length > 0) drawHeat();
}
