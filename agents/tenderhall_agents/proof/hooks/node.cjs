// Every node under a check loads this first. It has Jest and Vitest write their results, however a script starts them.
const { TENDERHALL_RESULTS: folder, TENDERHALL_ONLY_FILES: listed, NODE_TEST_CONTEXT: isTestFile } = process.env;
const [, script = "", ...given] = process.argv;
const only = listed ? listed.split("\n") : [];
const has = (option) => given.some((word) => word.startsWith(option));

function instrument(runner, options) {
  // Without the variable, a runner that one of the tests starts reports nothing.
  delete process.env.TENDERHALL_RESULTS;
  process.argv.push(...options(`${folder}/${runner}-${process.pid}.json`), ...only);
}

// Jest may run tests in its own process, and those that parse the arguments must not find ours.
// It has read them by the time that its script has loaded.
function restoreArguments() {
  if (process.mainModule?.loaded) process.argv.splice(2, Infinity, ...given);
  else setImmediate(restoreArguments).unref();
}

if (folder && !has("--outputFile") && require("node:worker_threads").isMainThread) {
  if (/\/(jest(\.js)?|react-scripts\/scripts\/test\.js)$/.test(script) && !has("--json")) {
    instrument("jest", (file) => [`--outputFile=${file}`, "--json=true"]);
    restoreArguments();
  } else if (/\/vitest(\.mjs)?$/.test(script)) {
    const usual = has("--reporter") ? [] : ["--reporter=default"];
    instrument("vitest", (file) => [...usual, "--reporter=json", `--outputFile.json=${file}`]);
  }
}

// Node's own runner starts one process for each file of tests.
if (isTestFile && only.length) {
  delete process.env.TENDERHALL_ONLY_FILES;
  if (!only.some((file) => script.endsWith(file))) process.exit(0);
}
