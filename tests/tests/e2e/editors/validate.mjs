// `validate.mjs FOLDER` checks each `N.out` there, which an agent wrote in answer to `N.in`,
// against the schema that ACP's SDK publishes. It prints the name of each type that it met.

import assert from "node:assert";
import { readdirSync, readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";

const published = new URL(import.meta.resolve("@agentclientprotocol/sdk/schema/v1/schema.json"));
const schema = JSON.parse(readFileSync(published, "utf8"));
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp");

/** The whole lines of a file, whose writer may have been killed. @param {string} file */
function messages(file) {
  return readFileSync(file, "utf8").split("\n").slice(0, -1).map((line) => JSON.parse(line));
}

/** The schema's root takes anything for an extension, so a body is checked by its method's type.
 * @param {string} method @param {string} kind @param {unknown} body */
function check(method, kind, body) {
  const isMeant = (/** @type {string} */ name) =>
    schema.$defs[name]["x-method"] === method && name.endsWith(kind);
  const name = Object.keys(schema.$defs).find(isMeant);
  assert(name, `the schema has no ${kind} for ${method}`);
  assert(ajv.validate(`acp#/$defs/${name}`, body), `${ajv.errorsText()}: ${JSON.stringify(body)}`);
  console.log(name);
}

process.chdir(process.argv[2]);
for (const file of readdirSync(".").filter((file) => file.endsWith(".out"))) {
  const requests = messages(file.replace(".out", ".in")).filter((message) => message.method);
  const methods = new Map(requests.map(({ id, method }) => [id, method]));
  for (const message of messages(file)) {
    assert(ajv.validate("acp", message), `${ajv.errorsText()}: ${JSON.stringify(message)}`);
    if (message.method) {
      check(message.method, "id" in message ? "Request" : "Notification", message.params);
      console.log(message.params.update?.sessionUpdate ?? "");
    } else if (message.error) {
      assert(ajv.validate("acp#/$defs/Error", message.error), ajv.errorsText());
      console.log("Error");
    } else {
      check(methods.get(message.id), "Response", message.result);
    }
  }
}
