// Sorts and filters the tables, and paints their bars.
{
  const PAGE = 250;
  const PRINTED = 100;
  const UNITS = {
    ns: 1e-9, us: 1e-6, ms: 1e-3, min: 60, h: 3600,
    uJ: 1e-6, mJ: 1e-3, kJ: 1e3, MJ: 1e6, GJ: 1e9, TJ: 1e12,
    KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50,
    kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12, PB: 1e15,
  };
  const collator = new Intl.Collator('en', {numeric: true});

  // A figure's value, or else its text. Null if it is unknown.
  function keyOf(cell) {
    const text = cell.textContent;
    if (['', '-', '?'].includes(text)) return null;
    const figure = !cell.className && /^[<>~]*(-?[\d,.]+(?:e[-+]\d+)?) ?([A-Za-z]*)/.exec(text);
    return figure ? Number(figure[1].replaceAll(',', '')) * (UNITS[figure[2]] ?? 1) : text;
  }

  function compare(left, right) {
    if (typeof left !== typeof right) return typeof left === 'number' ? 1 : -1;
    return typeof left === 'number' ? left - right : collator.compare(left, right);
  }

  function paint(row) {
    for (const bar of row.querySelectorAll('[data-bar]:not([style])')) {
      let edge = 0;
      const stops = bar.dataset.bar.split(',').map(
          (percent, at) => `var(--c${at}) ${edge}% ${edge += Number(percent)}%`);
      bar.style.backgroundImage = `linear-gradient(90deg, ${stops}, transparent 0)`;
    }
  }

  function enliven(sheet) {
    const table = sheet.querySelector('table');
    const body = table.tBodies[0];
    const filter = sheet.querySelector('[type=search]');
    const original = [...body.rows];
    let ordered = original;
    let limit = 'paged' in sheet.dataset ? PAGE : Infinity;
    const more = append(sheet, 'button', {type: 'button', className: 'more'});
    const cut = append(sheet, 'p', {className: 'remark printed'});

    function show() {
      const words = (filter?.value ?? '').toLowerCase().split(/\s+/).filter(Boolean);
      const matching = words.length === 0 ? ordered : ordered.filter((row) => {
        row.words ??= [...row.cells].map((cell) => cell.textContent).join(' ').toLowerCase();
        return words.every((word) => row.words.includes(word));
      });
      body.replaceChildren();
      for (const row of matching.slice(0, limit)) paint(body.appendChild(row));
      const [count, all] = [matching, original].map((rows) => rows.length.toLocaleString('en-US'));
      more.hidden = matching.length <= limit;
      more.textContent = `Show all ${count}`;
      cut.textContent = matching.length > PRINTED ? `The first ${PRINTED} of ${count} rows.` : '';
      if (filter) filter.nextElementSibling.value = `${words.length ? `${count} of ` : ''}${all} rows`;
    }

    function sortBy(heading) {
      const was = heading.ariaSort;
      const descends = was ? was === 'ascending' : !heading.className;
      for (const each of heading.parentNode.cells) each.ariaSort = null;
      heading.ariaSort = descends ? 'descending' : 'ascending';
      const keyed = original.map((row) => ({row, key: keyOf(row.cells[heading.cellIndex])}));
      const known = keyed.filter(({key}) => key !== null).sort((a, b) => compare(b.key, a.key));
      if (!descends) known.reverse();
      ordered = known.concat(keyed.filter(({key}) => key === null)).map(({row}) => row);
      show();
      table.parentNode.scrollTop = 0;
    }

    for (const heading of table.querySelectorAll('th:not([data-unsorted])')) {
      const textContent = heading.textContent;
      heading.replaceChildren();
      append(heading, 'button', {type: 'button', textContent});
      heading.addEventListener('click', () => sortBy(heading));
    }
    filter?.addEventListener('input', show);
    more.addEventListener('click', () => {
      limit = Infinity;
      show();
    });
    body.addEventListener('click', ({target}) => {
      if (getSelection().isCollapsed) target.closest('td.n')?.toggleAttribute('data-open');
    });
    show();
  }

  for (const name of document.querySelectorAll('[data-as]')) {
    name.textContent = byId(name.dataset.as).textContent;
  }
  document.querySelectorAll('.sheet').forEach(enliven);
}
