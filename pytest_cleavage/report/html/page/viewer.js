// Draws a row's own structure on a plain canvas: remote desktops often lack WebGL.
let openRow;
{
  const [slabs, parts] = ["structures", "parts"].map((id) => JSON.parse(document.getElementById(id).textContent));
  const dialog = document.getElementById("viewer");
  const [canvas, repeats] = dialog.querySelectorAll("canvas, input");
  const part = (name) => document.getElementById(`viewer-${name}`);
  const add = (a, b, times) => a.map((x, i) => x + times * b[i]);
  const longest = (moves) => Math.max(...moves.map((move) => Math.hypot(...move)));
  // Not the usual colours of the elements, in which most metals are the same grey.
  const palette = ["#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00", "#ffffff"];
  const colourOf = (kind) => palette[kind % palette.length];

  let slab, turn, tilt, magnified;

  function project([x, y, z]) {
    const away = x * Math.sin(turn) + y * Math.cos(turn);
    return {
      x: x * Math.cos(turn) - y * Math.sin(turn),
      y: z * Math.cos(tilt) + away * Math.sin(tilt),
      depth: away * Math.cos(tilt) - z * Math.sin(tilt),
    };
  }

  function draw() {
    if (!slab || !canvas.clientWidth) return;
    const [, moves] = slab.moves[part("state").selectedIndex - 1] ?? [];
    // The longest arrow is up to 1.5 Å.
    magnified = [100, 50, 20, 10, 5, 3, 2].find((times) => moves && times * longest(moves) <= 1.5) ?? 1;
    const balls = [];
    for (let i = 0; i < repeats.value; i++) {
      for (let j = 0; j < repeats.value; j++) {
        slab.positions.forEach((at, atom) => {
          const start = add(add(at, slab.plane[0], i), slab.plane[1], j);
          const move = moves?.[atom] ?? [0, 0, 0];
          const end = add(start, move, 1);
          balls.push({ atom, start: project(start), end: project(end), tip: project(add(end, move, magnified)) });
        });
      }
    }
    // The frame is that of the start, so that it stays still from one state to the next.
    const span = (key) =>
      balls.reduce(([low, high], { start }) => [Math.min(low, start[key]), Math.max(high, start[key])], [Infinity, -Infinity]);
    const [[left, right], [bottom, top]] = [span("x"), span("y")];
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const scale = Math.min(canvas.width / (right - left + 5), canvas.height / (top - bottom + 5));
    const pen = canvas.getContext("2d");
    pen.setTransform(scale, 0, 0, -scale, canvas.width / 2, canvas.height / 2);
    pen.translate(-(left + right) / 2, -(bottom + top) / 2);
    pen.lineWidth = devicePixelRatio / scale;
    pen.strokeStyle = getComputedStyle(canvas).color;
    for (const { atom, end } of balls.sort((p, q) => q.end.depth - p.end.depth)) {
      const radius = (slab.moves.length ? 0.45 : 0.6) * slab.elements[slab.kinds[atom]][1];
      pen.beginPath();
      pen.arc(end.x, end.y, radius, 0, 2 * Math.PI);
      pen.fillStyle = colourOf(slab.kinds[atom]);
      pen.fill();
      for (const slope of slab.fixed.includes(atom) ? [0.7, -0.7] : []) {
        pen.moveTo(end.x - 0.7 * radius, end.y - slope * radius);
        pen.lineTo(end.x + 0.7 * radius, end.y + slope * radius);
      }
      pen.stroke();
    }
    pen.lineWidth *= 2;
    balls.forEach(({ end, tip }) => arrow(pen, end, tip));
    part("moves").textContent = moves ? describe(moves) : "";
  }

  function arrow(pen, from, to) {
    const [length, angle] = [Math.hypot(to.x - from.x, to.y - from.y), Math.atan2(to.y - from.y, to.x - from.x)];
    if (length < 0.05) return;
    const head = Math.min(0.3, length / 2);
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    for (const side of [-0.5, 0.5]) {
      pen.moveTo(to.x, to.y);
      pen.lineTo(to.x - head * Math.cos(angle + side), to.y - head * Math.sin(angle + side));
    }
    pen.stroke();
  }

  function describe(moves) {
    const rms = Math.sqrt(moves.flat().reduce((sum, x) => sum + x * x, 0) / moves.length);
    const heights = slab.positions.map((at) => at[2]);
    const rise = moves[heights.indexOf(Math.max(...heights))][2];
    return (
      `Largest move ${longest(moves).toFixed(3)} Å, rms ${rms.toFixed(3)} Å. The top atom moved ` +
      `${Math.abs(rise).toFixed(3)} Å ${rise > 0 ? "out" : "in"}. Arrows are ${magnified} times the moves.`
    );
  }

  function show(entry) {
    const atoms = entry.atoms.map((atom) => parts[atom]);
    slab = { ...entry, kinds: atoms.map(([kind]) => kind), positions: atoms.map(([, ...at]) => at) };
    part("key").replaceChildren();
    slab.elements.forEach(([symbol], kind) => {
      const swatch = make("i");
      swatch.style.background = colourOf(kind);
      part("key").append(swatch, symbol);
    });
    if (slab.fixed.length) part("key").append(" · crossed atoms are fixed");
    const states = ["before relaxing", ...slab.moves.map(([who]) => `relaxed by ${who}`)];
    part("state").replaceChildren(...states.map((state) => make("option", state)));
    part("state").selectedIndex = Math.min(slab.moves.length, 2);
    part("state").hidden = !slab.moves.length;
    const text = slab.file.map((line) => `${parts[line]}\n`).join("");
    saveAs(part("save"), `${slab.id.replace(/[^\w.-]+/g, "_")}.extxyz`, text, "chemical/x-xyz");
    repeats.value = Math.round(12 / Math.sqrt(Math.abs(slab.plane[0][0] * slab.plane[1][1])));
    [turn, tilt] = [0, 0];
  }

  openRow = (set, id) => {
    const entry = slabs.find((each) => each.set === set && each.id === id);
    part("name").textContent = id;
    part("about").textContent = entry?.about ?? `Its structure cannot be shown: ${sets[set].absent}.`;
    part("values").replaceChildren(...sets[set].valuesOf(id).map(([name, value]) => make("div", make("dt", name), make("dd", value))));
    part("picture").hidden = part("save").hidden = !entry;
    if (entry) show(entry);
    dialog.showModal();
    draw();
  };

  document.addEventListener("click", ({ target }) => {
    if (target.matches("button.row")) openRow(setOf(target), target.textContent);
  });
  repeats.oninput = part("state").onchange = draw;
  new ResizeObserver(draw).observe(part("picture"));
  dialog.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step || event.target.matches("input, select")) return;
    event.preventDefault();
    turn += (step[0] * Math.PI) / 12;
    tilt += (step[1] * Math.PI) / 12;
    draw();
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    turn += event.movementX / 100;
    tilt += event.movementY / 100;
    draw();
  };
}
