// Shows one decision's prompt and reply. Model text only ever goes into textContent.
for (const viewer of document.querySelectorAll(".viewer")) {
  const { texts, games, decisions } = JSON.parse(viewer.querySelector("script").textContent);
  const control = (name) => viewer.querySelector(`[name=${name}]`);
  const shown = viewer.querySelector(".exchange");
  const levels = ["game", "round", "seat"];
  const troubled = decisions.filter((d) => d.attempts.length > 1 || d.attempts[0].choice === null);
  let current;

  const add = (parent, tag, text, className = "") =>
    parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));

  const addMessage = (role, text, className = "") => {
    const box = add(shown, "div", "", `message ${className}`);
    add(box, "b", role);
    add(box, "pre", text);
  };

  const addProbabilities = (pairs) => {
    const box = add(shown, "div", "", "message reply");
    add(box, "b", "choice probabilities");
    const grid = add(box, "div", "", "chances");
    for (const [label, share] of pairs) {
      add(grid, "span", label);
      add(add(grid, "span", ""), "i", "").style.width = `${100 * (share ?? 0)}%`;
      add(grid, "span", share === null ? "unknown" : `${(100 * share).toFixed(1)}%`);
    }
  };

  // Fills each list from the choices above it, keeping as much of `wanted` as there is.
  const show = (wanted) => {
    let left = decisions;
    for (const level of levels) {
      const values = [...new Set(left.map((d) => d[level]))];
      const value = values.includes(wanted[level]) ? wanted[level] : values[0];
      const name = (v) => (level === "game" ? games[v].label : v);
      control(level).replaceChildren(...values.map((v) => new Option(name(v), v, false, v === value)));
      left = left.filter((d) => d[level] === value);
    }
    current = left[0];
    shown.replaceChildren();
    add(add(shown, "p", "Game "), "code", games[current.game].id);
    current.attempts.forEach((attempt, number) => {
      const reading = attempt.choice === null ? "no choice" : attempt.choice;
      const cached = attempt.cached ? ", from the cache" : "";
      add(shown, "h4", `Attempt ${number + 1}: ${reading} (${attempt.status}${cached})`);
      if (attempt.left_out) add(shown, "p", `${attempt.left_out} earlier messages are not shown.`, "note");
      for (const [role, text] of attempt.messages) addMessage(role, texts[text]);
      for (const [role, text] of attempt.reply) addMessage(role, texts[text], "reply");
      if (attempt.probabilities) addProbabilities(attempt.probabilities);
    });
  };

  for (const level of levels) {
    control(level).onchange = () =>
      show(Object.fromEntries(levels.map((name) => [name, Number(control(name).value)])));
  }
  control("trouble").hidden = !troubled.length;
  control("trouble").onclick = () => show(troubled[(troubled.indexOf(current) + 1) % troubled.length]);
  show({});
}
