import { whole } from "page/format.js";
import { html } from "page/html.js";
import { Cut, Figures } from "page/parts/basics.js";
import { Bars } from "page/parts/figures.js";
import { useLayoutEffect, useRef } from "preact/hooks";

/** `pixels` are in base64, with one byte each or three. Small pictures grow to about `least`. */
export function Bitmap({ picture: { width, height, pixels }, least, caption }) {
  const canvas = useRef();
  useLayoutEffect(() => {
    if (!pixels) return;
    const bytes = atob(pixels);
    const channels = bytes.length / (width * height);
    const image = new ImageData(width, height);
    for (let i = 0; i < image.data.length; ++i) {
      const channel = i % 4;
      image.data[i] =
        channel === 3 ? 255 : bytes.charCodeAt((i >> 2) * channels + (channel % channels));
    }
    canvas.current.getContext("2d").putImageData(image, 0, 0);
  }, [pixels, width, height]);
  const zoom = Math.max(1, Math.floor(least / Math.max(width, height)));
  return html`<figure class="picture">
    <canvas ref=${canvas} width=${width} height=${height} role="img" aria-label=${caption} style=${{ width: `${zoom * width}px` }} />
    <figcaption>${caption}</figcaption>
  </figure>`;
}

export function Samples({ samples, classes }) {
  const nameOf = ({ label }) => classes[label] ?? String(label);
  return html`<${Figures} of=${[
    ["Samples", whole(samples.count)],
    ["Classes", whole(samples.label_count)],
    ["Inputs", samples.inputs],
  ]} />
    <div class="samples">
      ${samples.pictures.map((picture) => html`<${Bitmap} picture=${picture} least=${96} caption=${nameOf(picture)} />`)}
    </div>
    ${samples.pictures.length > 0 && html`<${Cut} shown=${samples.pictures.length} total=${samples.count} noun="picture" />`}
    <h3>Samples by class</h3>
    <${Bars} labels=${samples.labels.map(nameOf)} values=${samples.labels.map(({ count }) => count)} />
    <${Cut} shown=${samples.labels.length} total=${samples.label_count} noun="label" />`;
}
