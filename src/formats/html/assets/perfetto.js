// Hands a file that the reader chose to a new tab of the Perfetto UI. That tab drops messages until
// it has loaded, and then answers PING with PONG.
if (byId('perfetto')) {
  const PATIENCE_MS = 30000;
  const panel = byId('perfetto');
  const [picker, opener, status] = panel.querySelector('.tools').children;

  function offer() {
    const [file] = picker.files;
    opener.disabled = !file?.size;
    status.value = file && !file.size ? 'That file is empty.' : '';
  }

  // Resolves to whether the tab answered.
  function greet(tab, origin) {
    return new Promise((resolve) => {
      const deadline = Date.now() + PATIENCE_MS;
      const finish = (hasAnswered) => {
        clearInterval(timer);
        removeEventListener('message', listen);
        resolve(hasAnswered);
      };
      const listen = (event) => event.source === tab && event.origin === origin && event.data === 'PONG' && finish(true);
      // Until it has loaded, the tab has another origin. The greeting tells nothing.
      const timer = setInterval(() => tab.closed || Date.now() > deadline ? finish(false) : tab.postMessage('PING', '*'), 100);
      addEventListener('message', listen);
    });
  }

  async function handOver(file) {
    const {href, origin} = byId('perfetto-link');
    const tab = open(href);
    if (!tab) return 'The browser blocked the new tab. Use the link below.';
    if (!await greet(tab, origin)) return 'Perfetto did not answer. Drop the file into its tab.';
    const buffer = await file.arrayBuffer();
    tab.postMessage({perfetto: {buffer, title: file.name, fileName: file.name}}, origin, [buffer]);
    return `Handed ${file.name} to Perfetto, which may ask whether to open it.`;
  }

  picker.addEventListener('change', offer);
  panel.addEventListener('dragover', (event) => event.preventDefault());
  panel.addEventListener('drop', (event) => {
    event.preventDefault();
    picker.files = event.dataTransfer.files;
    offer();
  });
  opener.addEventListener('click', async () => {
    status.value = 'Waiting for Perfetto…';
    status.value = await handOver(picker.files[0]).catch((error) => `Cannot hand it over: ${error.message}`);
  });
}
