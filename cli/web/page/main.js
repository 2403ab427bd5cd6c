import { App } from "page/app.js";
import { reportData, takeToken } from "page/data.js";
import { html } from "page/html.js";
import { keepScrollPositions } from "page/scrolling.js";
import { applyTheme } from "page/theme.js";
import { Report } from "page/views/report.js";
import { render } from "preact";

applyTheme();
if (!reportData) {
  takeToken();
  keepScrollPositions();
}
render(reportData ? html`<${Report} data=${reportData} />` : html`<${App} />`, document.body);
