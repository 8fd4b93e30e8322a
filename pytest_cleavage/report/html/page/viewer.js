// Draws the first frame of a row's extxyz on a plain canvas: remote desktops often lack WebGL.
{
  const slabs = JSON.parse(document.getElementById("structures").textContent);
  const dialog = document.getElementById("viewer");
  const [canvas, repeats] = dialog.querySelectorAll("canvas, input");
  const part = (name) => document.getElementById(`viewer-${name}`);

  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const cross = (a, b) => [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
  const unit = (a) => a.map((x) => x / Math.hypot(...a));
  const add = (a, b, times) => a.map((x, i) => x + times * b[i]);

  let slab, turn, tilt;

  // The slab in one piece and one upright column, in axes whose z is the surface's normal.
  function upright({ extxyz, axis, radii }) {
    const [count, comment, ...lines] = extxyz.split("\n");
    const lattice = comment.split('"')[1].split(" ").map(Number);
    const vectors = [1, 2, 0].map((step) => lattice.slice(((axis + step) % 3) * 3).slice(0, 3));
    const x = unit(vectors[0]);
    const z = unit(cross(vectors[0], vectors[1]));
    const turned = (v) => [dot(v, x), dot(v, cross(z, x)), dot(v, z)];
    const [a, b, c] = vectors.map(turned);
    const atoms = lines.slice(0, Number(count)).map((line) => {
      const [symbol, ...position] = line.split(" ");
      return { symbol, at: turned(position.map(Number)) };
    });
    const level = ({ at }) => at[2] / c[2];
    const levels = atoms.map((atom) => level(atom) - Math.floor(level(atom))).sort((p, q) => p - q);
    const gaps = levels.map((low, i) => (levels[i + 1] ?? levels[0] + 1) - low);
    const widest = gaps.indexOf(Math.max(...gaps));
    for (const atom of atoms) {
      atom.at = add(atom.at, c, -Math.floor(level(atom) - levels[widest] - gaps[widest] / 2));
      atom.at = add(atom.at, b, -Math.floor(atom.at[1] / b[1] + 1e-6));
      atom.at = add(atom.at, a, -Math.floor((atom.at[0] - (atom.at[1] * b[0]) / b[1]) / a[0] + 1e-6));
    }
    return { a, b, atoms, radii };
  }

  function draw() {
    const balls = [];
    for (let i = 0; i < repeats.value; i++) {
      for (let j = 0; j < repeats.value; j++) {
        for (const { symbol, at } of slab.atoms) {
          const [x, y, z] = add(add(at, slab.a, i), slab.b, j);
          const away = x * Math.sin(turn) + y * Math.cos(turn);
          balls.push({
            symbol,
            x: x * Math.cos(turn) - y * Math.sin(turn),
            y: z * Math.cos(tilt) + away * Math.sin(tilt),
            depth: away * Math.cos(tilt) - z * Math.sin(tilt),
          });
        }
      }
    }
    const span = (key) =>
      balls.reduce(([low, high], ball) => [Math.min(low, ball[key]), Math.max(high, ball[key])], [Infinity, -Infinity]);
    const [[left, right], [bottom, top]] = [span("x"), span("y")];
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const scale = Math.min(canvas.width / (right - left + 5), canvas.height / (top - bottom + 5));
    const pen = canvas.getContext("2d");
    pen.setTransform(scale, 0, 0, -scale, canvas.width / 2, canvas.height / 2);
    pen.translate(-(left + right) / 2, -(bottom + top) / 2);
    pen.lineWidth = devicePixelRatio / scale;
    pen.strokeStyle = "#1f2933";
    for (const { symbol, x, y } of balls.sort((p, q) => q.depth - p.depth)) {
      pen.beginPath();
      pen.arc(x, y, 0.6 * slab.radii[symbol], 0, 2 * Math.PI);
      pen.fillStyle = slab.colours.get(symbol);
      pen.fill();
      pen.stroke();
    }
  }

  function show(entry) {
    slab = upright(entry);
    // Not the usual colours of the elements, in which most metals are the same grey.
    const palette = ["#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00", "#ffffff"];
    const symbols = Object.keys(slab.radii);
    slab.colours = new Map(symbols.map((symbol, i) => [symbol, palette[i % palette.length]]));
    part("key").replaceChildren();
    for (const [symbol, colour] of slab.colours) {
      const swatch = document.createElement("i");
      swatch.style.background = colour;
      part("key").append(swatch, symbol);
    }
    part("name").textContent = entry.id;
    part("about").textContent = entry.about;
    URL.revokeObjectURL(part("save").href);
    part("save").href = URL.createObjectURL(new Blob([entry.extxyz], { type: "chemical/x-xyz" }));
    part("save").download = `${entry.id.replace(/[^\w.-]+/g, "_")}.extxyz`;
    repeats.value = Math.round(12 / Math.sqrt(Math.abs(slab.a[0] * slab.b[1])));
    [turn, tilt] = [0, 0];
    dialog.showModal();
    draw();
  }

  for (const button of document.querySelectorAll("[data-slab]")) {
    button.onclick = () => show(slabs[button.dataset.slab]);
  }
  repeats.oninput = draw;
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    turn += event.movementX / 100;
    tilt += event.movementY / 100;
    draw();
  };
}
