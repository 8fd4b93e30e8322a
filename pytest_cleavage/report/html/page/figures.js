// A figure is drawn when it nears the screen, so a page of fifty checkpoints opens as one does.
{
  const axis = { gridcolor: "#e8ecf0", zerolinecolor: "#c9d0d8", automargin: true, title: { standoff: 8 } };
  const template = {
    layout: {
      font: { family: "system-ui, sans-serif", size: 12, color: "#1f2933" },
      margin: { l: 10, r: 14, t: 28, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hovermode: "closest",
      xaxis: axis,
      yaxis: { ...axis, ticklabelstandoff: 4 },
    },
  };
  // The buttons are named one by one, since plotly's own choice has one that uploads the figure.
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (!isIntersecting) continue;
        observer.unobserve(target);
        const { data, layout } = JSON.parse(target.dataset.figure);
        setTimeout(() => Plotly.newPlot(target, data, { ...layout, template }, config));
      }
    },
    { rootMargin: "300px" },
  );
  document.querySelectorAll(".plot").forEach((plot) => observer.observe(plot));

  const unfold = (hash) => document.getElementById(hash.slice(1))?.setAttribute("open", "");
  document.querySelectorAll(".index a").forEach((link) => (link.onclick = () => unfold(link.hash)));
  unfold(location.hash);
}
