//! The suite on Vibe, and what only it does.

suite!(Vibe, ignore);
