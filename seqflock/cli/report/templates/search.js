for (const box of document.querySelectorAll(".members input")) {
  const rows = [...box.parentNode.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" "));
  const count = box.parentNode.querySelector("output");
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().match(/cluster \d+|\S+/g) ?? [];
    const has = (text, word) => text.includes(word.startsWith("cluster ") ? `${word} ` : word);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => has(texts[at], word))));
    count.textContent = words.length ? `${rows.filter((row) => !row.hidden).length} found` : "";
  });
}
