// Plays the gaits in 3D. It fills its own triangles, so it needs no WebGL and no library.
"use strict";
(() => {
  const scene = JSON.parse(document.getElementById("motion").textContent);
  const floats = (text) =>
    new Float32Array(Uint8Array.from(atob(text), (each) => each.charCodeAt(0)).buffer);
  for (const shape of scene.shapes) shape.vertices = floats(shape.vertices);
  for (const clip of scene.clips) clip.poses = floats(clip.poses);

  const canvases = [...document.querySelectorAll("#playback canvas")];
  const { width, height } = canvases[0];
  const layer = Object.assign(document.createElement("canvas"), { width, height });
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const nearness = new Float32Array(width * height);
  const view = { azimuth: -1.15, elevation: 0.26 };
  const LIGHT = [0.25, -0.35, 0.9];
  const SHADOW = 0x30201810;
  const FOCAL = 2.3 * height;
  const DISTANCE = 2.25 * scene.size_m;

  // A body's position and quaternion, between two frames.
  function poseAt(clip, time, body) {
    const place = Math.min(time / clip.duration_s, 1) * (clip.frames - 1);
    const frame = Math.min(Math.floor(place), clip.frames - 2);
    const [a, b] = [frame, frame + 1].map((each) => (each * scene.bodies + body) * 7);
    const pose = [];
    for (let i = 0; i < 7; i++) {
      pose.push(clip.poses[a + i] + (place - frame) * (clip.poses[b + i] - clip.poses[a + i]));
    }
    return pose;
  }

  function placed(vertices, [px, py, pz, w, x, y, z]) {
    const scale = 2 / (w * w + x * x + y * y + z * z);
    const points = [];
    for (let i = 0; i < vertices.length; i += 3) {
      const a = vertices[i], b = vertices[i + 1], c = vertices[i + 2];
      const u = scale * (y * c - z * b), v = scale * (z * a - x * c), t = scale * (x * b - y * a);
      points.push([
        px + a + w * u + y * t - z * v,
        py + b + w * v + z * u - x * t,
        pz + c + w * t + x * v - y * u,
      ]);
    }
    return points;
  }

  // From the world to [column, row, 1 / depth], for a camera that looks at the robot.
  function camera(centreX, centreY) {
    const cosA = Math.cos(view.azimuth), sinA = Math.sin(view.azimuth);
    const cosE = Math.cos(view.elevation), sinE = Math.sin(view.elevation);
    return ([x, y, z]) => {
      x -= centreX, y -= centreY, z -= scene.eye_level_m;
      const toward = x * cosA + y * sinA;
      const near = 1 / (DISTANCE - toward * cosE - z * sinE);
      return [
        width / 2 + FOCAL * near * (y * cosA - x * sinA),
        height / 2 - FOCAL * near * (z * cosE - toward * sinE),
        near,
      ];
    };
  }

  function fill(a, b, c, colour) {
    const area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
    if (!area) return;
    const left = Math.max(0, Math.ceil(Math.min(a[0], b[0], c[0])));
    const right = Math.min(width - 1, Math.max(a[0], b[0], c[0]));
    const top = Math.max(0, Math.ceil(Math.min(a[1], b[1], c[1])));
    const bottom = Math.min(height - 1, Math.max(a[1], b[1], c[1]));
    const uStep = (c[1] - a[1]) / area, vStep = (a[1] - b[1]) / area;
    for (let row = top; row <= bottom; row++) {
      let u = (left - a[0]) * uStep - ((row - a[1]) * (c[0] - a[0])) / area;
      let v = (left - a[0]) * vStep + ((row - a[1]) * (b[0] - a[0])) / area;
      for (let at = row * width + left; at <= row * width + right; at++, u += uStep, v += vStep) {
        if (u < -1e-9 || v < -1e-9 || u + v > 1 + 1e-9) continue;
        const near = a[2] + u * (b[2] - a[2]) + v * (c[2] - a[2]);
        if (near >= nearness[at]) (nearness[at] = near), (pixels[at] = colour);
      }
    }
  }

  function shade(rgb, a, b, c) {
    const u = [b[0] - a[0], b[1] - a[1], b[2] - a[2]], v = [c[0] - a[0], c[1] - a[1], c[2] - a[2]];
    const x = u[1] * v[2] - u[2] * v[1], y = u[2] * v[0] - u[0] * v[2], z = u[0] * v[1] - u[1] * v[0];
    const facing = (x * LIGHT[0] + y * LIGHT[1] + z * LIGHT[2]) / Math.hypot(x, y, z);
    const level = (channel) => Math.min(255, (30 + 235 * rgb[channel]) * (0.66 + 0.34 * facing));
    return 0xff000000 | (level(2) << 16) | (level(1) << 8) | level(0);
  }

  function drawFloor(context, project, centreX, centreY) {
    const tile = scene.size_m / 2, reach = 14;
    context.fillStyle = "#f4f6f8";
    context.fillRect(0, 0, width, height);
    const [firstX, firstY] = [centreX, centreY].map((each) => Math.round(each / tile) - reach);
    for (let i = firstX; i < firstX + 2 * reach; i++) {
      for (let j = firstY + ((i + firstY) & 1); j < firstY + 2 * reach; j += 2) {
        const corners = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]]
          .map(([x, y]) => project([x * tile, y * tile, 0]));
        const fade = 1 - Math.hypot(i + 0.5 - centreX / tile, j + 0.5 - centreY / tile) / (reach - 1);
        if (fade <= 0 || corners.some((corner) => corner[2] <= 0)) continue;
        context.fillStyle = `rgba(150, 162, 176, ${0.3 * fade})`;
        context.beginPath();
        for (const [column, row] of corners) context.lineTo(column, row);
        context.fill();
      }
    }
  }

  function draw(canvas, clip, time) {
    const context = canvas.getContext("2d");
    const [centreX, centreY] = poseAt(clip, time, 0);
    const project = camera(centreX, centreY);
    drawFloor(context, project, centreX, centreY);
    pixels.fill(0);
    nearness.fill(0);
    for (const { vertices, triangles, rgb, body } of scene.shapes) {
      const points = placed(vertices, poseAt(clip, time, body));
      const seen = points.map(project);
      const cast = points.map(([x, y, z]) => {
        const [column, row] = project([x - (z * LIGHT[0]) / LIGHT[2], y - (z * LIGHT[1]) / LIGHT[2], 0]);
        return [column, row, 0];
      });
      for (let i = 0; i < triangles.length; i += 3) {
        const a = triangles[i], b = triangles[i + 1], c = triangles[i + 2];
        fill(cast[a], cast[b], cast[c], SHADOW);
        fill(seen[a], seen[b], seen[c], shade(rgb, points[a], points[b], points[c]));
      }
    }
    layer.getContext("2d").putImageData(image, 0, 0);
    context.drawImage(layer, 0, 0);
    const command = clip.commands.findLast(([from_s]) => from_s <= time);
    canvas.parentElement.querySelector("output").textContent =
      command ? `Command: ${command[1]}` : `at ${centreX.toFixed(2)} m`;
  }

  const [button, slider, clock, rate] = ["play", "time", "clock", "rate"]
    .map((id) => document.getElementById(id));
  const duration = Math.max(...scene.clips.map((clip) => clip.duration_s));
  let time = Math.min(scene.steady_s, duration), playing = false, inSight = false, before = 0;
  slider.max = duration;
  rate.value = scene.period_s < 0.3 ? "0.25" : "1"; // a sprint is a blur at full speed

  function show() {
    scene.clips.forEach((clip, index) => draw(canvases[index], clip, time));
    slider.value = time;
    clock.textContent = `${time.toFixed(2)} s`;
  }

  function play(wanted) {
    playing = wanted;
    button.textContent = playing ? "Pause" : "Play";
  }

  function tick(now) {
    if (playing && inSight) {
      time = (time + Math.min((now - before) / 1000, 0.1) * Number(rate.value)) % duration;
      show();
    }
    before = now;
    requestAnimationFrame(tick);
  }

  button.onclick = () => play(!playing);
  slider.oninput = () => {
    play(false);
    time = Number(slider.value);
    show();
  };
  for (const canvas of canvases) {
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      view.azimuth -= event.movementX / 120;
      view.elevation = Math.min(1.5, Math.max(0, view.elevation + event.movementY / 160));
      if (!playing) show();
    };
  }
  new IntersectionObserver((changes) => (inSight = changes.at(-1).isIntersecting))
    .observe(document.getElementById("playback"));
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  show();
  requestAnimationFrame(tick);
})();
