// In texts to copy, SITE stands for the site's address, which a site on the web can tell by itself.
if (location.protocol.startsWith("http")) {
  const root = new URL("../..", document.currentScript.src).href;
  for (const text of document.querySelectorAll(".bs-commands code")) {
    text.textContent = text.textContent.replace(/(?<=[ ({])SITE\/(?=runs\/[0-9a-f]{12}\/)/g, () => root);
  }
}
