// What a website's one script tag loads. A browser lets only the listed sites import the rest.

import(new URL("page/widget.js", document.currentScript.src)).catch((error) =>
  console.error(`The chat cannot start. Is ${location.origin} among its server's --sites?`, error),
);
