// The page follows the system's theme until the switch is used.
{
  const system = matchMedia('(prefers-color-scheme: dark)');
  const settings = document.documentElement.dataset;
  const other = () => (settings.theme ?? (system.matches ? 'dark' : 'light')) === 'dark' ? 'light' : 'dark';
  const relabel = () => byId('theme').textContent = other() === 'dark' ? 'Dark theme' : 'Light theme';
  byId('theme').addEventListener('click', () => {
    settings.theme = other();
    relabel();
  });
  system.addEventListener('change', relabel);
  relabel();
}
