"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const darkMode = matchMedia("(prefers-color-scheme: dark)");

// Strings become text nodes, so nothing from a binary is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== undefined));
  return node;
}

// What `packed` wrote.
async function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Plotly reads tags and entities in labels.
function plotText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function exact(number) {
  return number.toLocaleString("en-US", { maximumSignificantDigits: Number.isInteger(number) ? 21 : 4 });
}

function byteUnit(size) {
  const names = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.abs(size) || 1) / 10), names.length - 1);
  return { name: names[power], bytes: 1024 ** power };
}

function shortSize(size) {
  const unit = byteUnit(size);
  const value = size / unit.bytes;
  const decimals = unit.bytes === 1 || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${unit.name}`;
}

function signed(number, text) {
  return number > 0 ? `+${text}` : text;
}

// The view is kept after the "#", so that Back, reload and a shared link all return to it.
const urlView = {
  // Strings by key. They come from whoever wrote the link, so check them against the data.
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),

  // Empty values are left out. Use `replace` for steps too small for Back, such as typing.
  push(view, { replace = false } = {}) {
    const entries = Object.entries(view).filter(([, value]) => ![null, undefined, ""].includes(value));
    const text = new URLSearchParams(entries).toString();
    if (text === location.hash.slice(1)) return;
    try {
      history[replace ? "replaceState" : "pushState"](null, "", `#${text}`);
    } catch (error) {
      // A sandboxed frame has no history to write to, and Safari limits the rate.
      if (error.name !== "SecurityError") throw error;
    }
  },

  // Back, Forward or an edited address, but not `push`.
  onChange(show) {
    addEventListener("popstate", () => show(urlView.read()));
  },
};
