//! The suite on Cline, and what only it does.

suite!(Cline, ignore);
