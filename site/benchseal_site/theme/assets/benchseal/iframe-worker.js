// A page opened from disk may not start a worker, so the theme's search runs in a hidden frame instead.
// The theme looks for this file's name, and its search script for the name IFrameWorker.
if (location.protocol === "file:") {
  window.Worker = window.IFrameWorker = class extends EventTarget {
    constructor(address) {
      super();
      const frame = document.createElement("iframe");
      frame.hidden = true;
      document.body.append(frame);
      const inner = frame.contentWindow;
      inner.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      this.loaded = new Promise((resolve) => {
        const script = inner.document.createElement("script");
        script.src = new URL(address, location.href);
        script.onload = () => resolve(inner);
        inner.document.head.append(script);
      });
    }

    postMessage(data) {
      const copy = structuredClone(data);
      this.loaded.then((inner) => inner.dispatchEvent(new inner.MessageEvent("message", { data: copy })));
    }
  };
}
