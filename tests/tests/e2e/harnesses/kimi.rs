//! The suite on Kimi, and what only it does.

suite!(Kimi, ignore);
