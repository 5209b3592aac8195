//! The suite on Gemini, and what only it does.

suite!(Gemini, ignore);
