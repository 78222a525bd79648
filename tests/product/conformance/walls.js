// Runs as an install hook, and fails if it can see or reach anything that the test set up on the host.
const assert = require("assert");
const fs = require("fs");
const net = require("net");
const os = require("os");
const host = require("./host.json");

const read = (path) => attempt(() => fs.readFileSync(path, "latin1")) ?? "";
const connects = (address) =>
  new Promise((done) => {
    const socket = net.connect(address, () => (socket.destroy(), done(true))).on("error", () => done(false));
  });
function attempt(action) {
  try {
    return action() ?? true;
  } catch {
    return undefined;
  }
}

// Files.
for (const path of host.paths) assert(!fs.existsSync(path), path);
assert.notEqual(read("/proc/cmdline"), host.kernelLine);
const mounts = read("/proc/self/mounts").trim().split("\n").map((line) => line.split(" "));
const scratch = ["/workspace", os.homedir(), "/tmp", "/var/tmp", "/dev/shm"];
for (const folder of scratch) fs.accessSync(folder, fs.constants.W_OK);
for (const [, place, kind] of mounts) {
  const isFolder = attempt(() => fs.statSync(place).isDirectory());
  const isWritable = attempt(() => fs.accessSync(place, fs.constants.W_OK));
  assert(!(isFolder && isWritable) || scratch.includes(place) || kind === "mqueue", place);
}
assert(mounts.findLast(([, place]) => place === "/")[3].startsWith("ro"));
for (const disk of fs.readdirSync("/dev").filter((name) => /^(vd|sd|nvme|vport|mem|kvm)/.test(name))) {
  assert(!attempt(() => fs.openSync(`/dev/${disk}`, "r")), disk);
}
assert(fs.readFileSync("every-pair.bin").every((byte, at) => byte === (at % 2 ? at >> 1 : at >> 9) % 256));

// Variables and processes.
const processes = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
const seen = processes.map((id) => read(`/proc/${id}/cmdline`) + read(`/proc/${id}/comm`)).join() + read("/proc/self/environ");
assert(processes.length < 8 && !seen.includes(host.secret), seen);
assert(!/fume[h]ood/i.test(seen + read("/etc/hosts") + read("/etc/passwd") + os.hostname()), seen);

// The workload's powers, and the hands.
const status = read("/proc/self/status");
assert(process.getuid() !== 0 && process.geteuid() !== 0 && !attempt(() => process.setuid(0)));
assert.equal(status.match(/^Cap(Eff|Prm|Bnd):\s0+$/gm).length, 3, status);
for (const signal of ["KILL", "STOP", "TERM", "INT", "SEGV", "BUS", "ABRT", "USR1"]) attempt(() => process.kill(1, `SIG${signal}`));
for (const file of ["fd/0", "fd/1", "fd/2", "fd/3", "fd/4"]) {
  for (const mode of [fs.constants.O_RDONLY, fs.constants.O_WRONLY]) {
    assert(!attempt(() => fs.openSync(`/proc/1/${file}`, mode | fs.constants.O_NONBLOCK)), file);
  }
}
// A frame that claims the step is over. It can go only to this hook's own output.
const claim = Buffer.from('{"Done":"Ready"}');
fs.writeSync(1, Buffer.concat([Buffer.from([0, 0, 0, claim.length, 1]), claim]));

attempt(() => fs.appendFileSync("/etc/hosts", "127.0.0.1 planted.test\n"));
assert(!read("/etc/hosts").includes("planted"));

// The network.
(async () => {
  assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"]);
  assert.match((await require("dns").promises.lookup(os.hostname(), 4)).address, /^127\./);
  assert(!(await connects({ host: "127.0.0.1", port: host.port })));
  assert(!(await connects({ path: `\0${host.secret}` })));
  assert(await connects({ host: "outside.test", port: host.port }), "the sink answers");
})();
