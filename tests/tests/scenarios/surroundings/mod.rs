//! What surrounds a turn: its environment, its place, the clock and the state folder.
