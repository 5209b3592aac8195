// Comes first in each script that Lanes loads into an adapter. What that starts, such as its tools or
// a sandbox that cannot read the script, gets the person's own options.
"use strict";
for (const name of ["NODE_OPTIONS", "BUN_OPTIONS"]) {
  const own = process.env[`LANES_${name}`];
  delete process.env[`LANES_${name}`];
  if (own) process.env[name] = own;
  else if (own === "") delete process.env[name];
}

