// This script readies the page for the printer, which cannot press a button: every row and detail is shown.
"use strict";

function startPaper() {
  let openedDetails = null; // those that were opened for the printer, while the page is being printed
  const setForPaper = (isOnPaper) => {
    if (isOnPaper === (openedDetails !== null)) return;
    const details = openedDetails ?? [...document.querySelectorAll("details:not([open])")];
    for (const detail of details) detail.open = isOnPaper;
    openedDetails = isOnPaper ? details : null;
    setTableForPaper(isOnPaper);
  };
  addEventListener("beforeprint", () => setForPaper(true));
  addEventListener("afterprint", () => setForPaper(false));
  const printMedia = matchMedia("print"); // some browsers, and previews of the printed page, change only this
  printMedia.addEventListener("change", () => setForPaper(printMedia.matches));
  setForPaper(printMedia.matches);
}
