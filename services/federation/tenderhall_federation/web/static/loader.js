// A link or a reload brings only the cookie, which opens nothing. This asks for the page again, with the page key.
// It does so while the document is still being parsed, so anchors and the scroll position work as on any page.
{
  const { keySlot, keyName } = document.currentScript.dataset;

  const showText = (text) => addEventListener("DOMContentLoaded", () => (document.body.textContent = text));

  const takeKeyFromSignInLink = () => {
    if (!location.hash.startsWith(`#${keyName}=`)) return;
    localStorage.setItem(keySlot, location.hash.slice(keyName.length + 2));
    history.replaceState(null, "", location.pathname + location.search);
  };

  try {
    takeKeyFromSignInLink();
    const request = new XMLHttpRequest();
    request.open("GET", location.href, false);
    request.setRequestHeader("X-Page-Key", localStorage.getItem(keySlot) ?? "none");
    request.send();
    history.replaceState(null, "", request.responseURL + location.hash); // The hall may have redirected it.
    // Only HTML has been escaped. An export, say, holds what people and agents wrote.
    if (request.getResponseHeader("Content-Type")?.startsWith("text/html")) document.write(request.responseText);
    else showText(request.responseText);
  } catch (error) {
    const isBlocked = error.name === "SecurityError";
    showText(isBlocked ? "To sign in, let this site store data." : "The hall does not answer. Reload to try again.");
  }
}
