// A figure is drawn when it nears the screen, so a page of fifty checkpoints opens as one does.
{
  const plots = [...document.querySelectorAll(".plot")];
  const page = document.documentElement;
  const touch = matchMedia("(pointer: coarse), (max-width: 700px)");
  // The buttons are named one by one, since plotly's own choice has one that uploads the figure.
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["resetScale2d", "toImage"]],
    doubleClick: "reset",
    doubleClickDelay: 300,
  };

  function draw(plot) {
    const colour = (name) => getComputedStyle(page).getPropertyValue(name);
    const axis = { gridcolor: colour("--line"), zerolinecolor: colour("--soft"), automargin: true, title: { standoff: 8 } };
    const template = {
      layout: {
        font: { family: "system-ui, sans-serif", size: 12, color: colour("--ink") },
        paper_bgcolor: colour("--card"),
        plot_bgcolor: colour("--card"),
        margin: { l: 10, r: 14, t: 28, b: 10 },
        legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
        hovermode: "closest",
        // A figure that zooms on a drag would trap the finger that scrolls the page.
        dragmode: touch.matches ? false : "zoom",
        xaxis: axis,
        yaxis: { ...axis, ticklabelstandoff: 4 },
      },
    };
    const themed = (key, value) => (key.endsWith("color") && value === "#1f2933" ? colour("--ink") : value);
    const { data, layout } = JSON.parse(plot.dataset.figure, themed);
    Plotly.newPlot(plot, data, { ...layout, template }, { ...config, displayModeBar: touch.matches ? false : "hover" });
    // A click waits, since it may be the first half of a double-click.
    let waiting;
    plot.on("plotly_click", ({ points: [point] }) => {
      clearTimeout(waiting);
      waiting = setTimeout(() => {
        if (point.data.meta === "slabs") openRow(setOf(plot), point.customdata);
        if (point.data.meta === "counts") listCell(plot, point);
      }, config.doubleClickDelay);
    });
    plot.on("plotly_doubleclick", () =>
      setTimeout(() => {
        clearTimeout(waiting);
        draw(plot);
      }),
    );
  }

  function listCell(plot, { data, pointNumber: [up, across] }) {
    const set = sets[setOf(plot)];
    const model = plot.closest("details").querySelector("h3").textContent;
    const { values } = set.columns.findLast(({ name }) => name === model);
    const within = (value, edges, bin) => value !== null && value >= edges[bin] && value < edges[bin + 1];
    const between = (edges, bin) => `${edges[bin].toFixed(1)} to ${edges[bin + 1].toFixed(1)}`;
    const name = `${set.columns[0].name} ${between(data.x, across)}, ${model} ${between(data.y, up)} ${set.unit}`;
    set.listWhere(name, (row) => within(set.columns[0].values[row], data.x, across) && within(values[row], data.y, up));
  }

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (!isIntersecting) continue;
        observer.unobserve(target);
        setTimeout(() => draw(target));
      }
    },
    { rootMargin: "300px" },
  );
  const drawWhenSeen = () => plots.forEach((plot) => observer.observe(plot));
  drawWhenSeen();
  matchMedia("(prefers-color-scheme: dark)").onchange = touch.onchange = drawWhenSeen;

  // The page is laid out at the paper's width first, since figures cannot be drawn as it prints.
  let openedToPrint = [];
  function print(starting) {
    if (page.classList.contains("printing") === starting) return;
    page.classList.toggle("printing", starting);
    if (starting) openedToPrint = [...document.querySelectorAll("details.failure:not([open])")];
    openedToPrint.forEach((card) => (card.open = starting));
    fitTables();
    if (starting) plots.filter((plot) => !plot.closest("details:not([open])")).forEach(draw);
    else drawWhenSeen();
  }
  addEventListener("beforeprint", () => print(true));
  addEventListener("afterprint", () => print(false));
  matchMedia("print").onchange = ({ matches }) => print(matches);

  const unfold = (hash) => document.getElementById(hash.slice(1))?.closest("details")?.setAttribute("open", "");
  document.querySelectorAll("a[href^='#']").forEach((link) => (link.onclick = () => unfold(link.hash)));
  unfold(location.hash);
}
