// Runs check.py under Pyodide, for `make wasm`.
import { existsSync } from "node:fs";
import { loadPyodide } from "../../build/wasm/node_modules/pyodide/pyodide.mjs";

const pyodide = await loadPyodide();
pyodide.mountNodeFS("/project", ".");
if (existsSync("../shared/streams")) {
  pyodide.mountNodeFS("/streams", "../shared/streams");
}
pyodide.runPython(`
import runpy, sys
sys.dont_write_bytecode = True
sys.path += ["/project", "/project/build/wasm/site"]
runpy.run_path("/project/tests/wasm/check.py")
`);
