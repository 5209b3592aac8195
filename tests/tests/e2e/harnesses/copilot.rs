//! The suite on Copilot, and what only it does.

suite!(Copilot, ignore);
