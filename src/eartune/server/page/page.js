// Whatever comes from a file or from the model enters the page as text, never as markup.
const $ = (id) => document.getElementById(id);
const made = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

const UNSURE = 0.5; // a word's confidence
const MARGIN = 0.08; // seconds played on either side of a word
const player = $("player");
let model, recording, pending, recorder;
let spans = [], stopAt = Infinity;

async function ask(path, options = {}) {
  const headers = $("key").value ? { Authorization: `Bearer ${$("key").value.trim()}` } : {};
  const response = await fetch(path, { ...options, headers });
  $("unlock").hidden = response.status !== 401;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

// A new attempt drops the one before, which frees the server of its work.
async function attempt(status, work) {
  pending?.abort();
  const own = (pending = new AbortController());
  $("status").textContent = status;
  $("error").textContent = "";
  try {
    await work(own.signal);
  } catch (error) {
    const message = error instanceof TypeError ? `The server cannot be reached (${error.message}).` : error.message;
    if (!own.signal.aborted) $("error").textContent = message;
  }
  if (!own.signal.aborted) $("status").textContent = "";
}

async function start() {
  await attempt("", async () => {
    [model] = (await ask("v1/models")).data;
    $("model").textContent = document.title = model.id;
    $(model.labels.length ? "texts" : "speech").hidden = false;
    $("translating").hidden = !model.translates;
  });
  if (!$("unlock").hidden && !$("key").value) $("error").textContent = "";
}

function transcribe(file) {
  if (!file || $("speech").hidden) return;
  recording = file;
  $("again").disabled = false;
  $("result").hidden = true;
  player.pause();
  const body = new FormData();
  body.append("file", file);
  body.append("response_format", "verbose_json");
  body.append("include[]", "subtitles");
  body.append("language", $("language").value);
  for (const keyword of $("keywords").value.split(/[,，、،]/)) body.append("keywords[]", keyword);
  for (const kind of model.times_words ? ["segment", "word"] : []) body.append("timestamp_granularities[]", kind);
  const path = `v1/audio/${$("translate").checked ? "translations" : "transcriptions"}`;
  attempt(`Listening to ${file.name}…`, async (signal) => show(file, await ask(path, { method: "POST", body, signal })));
}

function show(file, answer) {
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(file);
  $("name").textContent = file.name;
  for (const [kind, text] of Object.entries({ txt: `${answer.text}\n`, ...answer.subtitles })) {
    URL.revokeObjectURL($(kind).href);
    $(kind).href = URL.createObjectURL(new Blob([text]));
    $(kind).download = `${file.name.replace(/\.[^.]*$/, "")}.${kind}`;
  }
  spans = [];
  $("transcript").replaceChildren();
  for (const segment of answer.segments) {
    const time = new Date(1000 * segment.start).toISOString().slice(segment.start < 3600 ? 14 : 11, 19);
    const label = segment.channel === undefined ? time : `${time} channel ${segment.channel}`;
    $("transcript").append(
      made("button", { title: "Play from here", onclick: () => play(segment.start, Infinity) }, label),
      made("p", { dir: "auto" }, ...pieces(segment, answer.words ?? [segment])),
    );
  }
  const hint = answer.words ? "Click a word to hear it. The model is unsure of those with dots." : "Click a passage to hear it.";
  $("hint").textContent = answer.segments.length ? hint : "No speech was heard.";
  $("result").hidden = false;
}

// The segment's own text, with a span for each word, so that a script without spaces gets none.
function* pieces(segment, words) {
  let position = 0;
  for (const word of words) {
    if (word.channel !== segment.channel || word.start < segment.start || word.end > segment.end) continue;
    const text = word.word ?? word.text;
    const found = segment.text.indexOf(text, position);
    if (found < 0) continue;
    const onclick = () => play(Math.max(0, word.start - MARGIN), word.end + MARGIN);
    const span = made("span", { className: word.confidence < UNSURE ? "unsure" : "", onclick }, text);
    spans.push({ span, ...word });
    yield* [segment.text.slice(position, found), span];
    position = found + text.length;
  }
  yield segment.text.slice(position);
}

function play(from, until) {
  player.currentTime = from;
  stopAt = until;
  player.play().catch((error) => {
    if (error.name === "NotSupportedError") $("error").textContent = "This browser cannot play this kind of file.";
  });
}

// The player's own timeupdate comes four times a second, which is longer than many words.
function follow() {
  const now = player.currentTime;
  if (now >= stopAt) player.pause();
  document.querySelector(".now")?.classList.remove("now");
  if (player.paused) return void (stopAt = Infinity);
  spans.find(({ start, end }) => start <= now && now < end)?.span.classList.add("now");
  requestAnimationFrame(follow);
}

async function toggleRecording() {
  if (recorder?.state === "recording") return recorder.stop();
  if (!navigator.mediaDevices) throw new Error("Browsers allow recording only on localhost or over HTTPS.");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`The microphone cannot be used: ${error.message}.`);
  });
  const mark = (on) => Object.assign($("record"), { textContent: on ? "Stop recording" : "Record", className: on ? "on" : "" });
  recorder = new MediaRecorder(microphone);
  recorder.ondataavailable = ({ data }) => {
    for (const track of microphone.getTracks()) track.stop();
    mark(false);
    transcribe(new File([data], `recording.${/\/(\w+)/.exec(data.type)?.[1] ?? "webm"}`, { type: data.type }));
  };
  recorder.start();
  mark(true);
}

async function classify(signal) {
  $("scores").hidden = true;
  const body = JSON.stringify({ input: $("text").value });
  const [{ scores }] = (await ask("v1/classify", { method: "POST", body, signal })).results;
  const rows = Object.entries(scores).sort((one, other) => other[1] - one[1]).map(([label, value]) => {
    const cells = [label, made("progress", { value }), `${(100 * value).toFixed(1)}%`];
    return made("tr", {}, ...cells.map((cell) => made("td", {}, cell)));
  });
  $("scores").replaceChildren(...rows);
  $("scores").hidden = false;
}

const handling = (action) => (event) => {
  event.preventDefault();
  action(event);
};
$("unlock").onsubmit = handling(start);
$("hints").onsubmit = handling(() => transcribe(recording));
$("texts").onsubmit = handling(() => attempt("Reading…", classify));
$("record").onclick = () => attempt("", toggleRecording);
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  transcribe(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
document.ondragover = handling(() => $("drop").classList.add("over"));
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = handling(({ dataTransfer }) => {
  $("drop").classList.remove("over");
  if (dataTransfer.files.length > 1) $("error").textContent = "Drop one file at a time.";
  else transcribe(dataTransfer.files[0]);
});
player.onplay = follow;
$("base").textContent = new URL("v1", location).href;
start();
