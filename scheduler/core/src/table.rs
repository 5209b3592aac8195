//! A map that remembers what it held before the current step.

use std::collections::BTreeMap;
use std::ops::{Deref, Index};

/// Reads go straight to the map. Writes are recorded, to be stored or undone.
#[derive(Clone, Debug)]
pub struct Table<K, V> {
    rows: BTreeMap<K, V>,
    before: BTreeMap<K, Option<V>>,
}

impl<K: Ord + Clone, V: Clone + PartialEq> Table<K, V> {
    /// Panics on a missing row: callers hold keys that the model gave them.
    pub fn edit(&mut self, key: K) -> &mut V {
        self.remember(&key);
        self.rows.get_mut(&key).expect("a row that the model refers to")
    }

    pub fn insert(&mut self, key: K, row: V) {
        self.remember(&key);
        self.rows.insert(key, row);
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        self.remember(&key);
        self.rows.remove(&key)
    }

    /// Brings a stored row into memory, unless it is there already.
    pub fn load(&mut self, key: K, row: V) {
        self.rows.entry(key).or_insert(row);
    }

    /// Each row that differs from the store's: its key, what it was, and what it is.
    pub fn changes(&self) -> impl Iterator<Item = (&K, Option<&V>, Option<&V>)> {
        let rows = self.before.iter().map(|(key, was)| (key, was.as_ref(), self.rows.get(key)));
        rows.filter(|(_, was, is)| was != is)
    }

    pub(super) fn evict(&mut self, key: &K) {
        self.rows.remove(key);
    }

    pub(super) fn commit(&mut self) {
        self.before.clear();
    }

    pub(super) fn roll_back(&mut self) {
        for (key, was) in std::mem::take(&mut self.before) {
            match was {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
    }

    fn remember(&mut self, key: &K) {
        self.before.entry(key.clone()).or_insert_with(|| self.rows.get(key).cloned());
    }
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), before: BTreeMap::new() }
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<K: Ord, V> Index<K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        &self.rows[&key]
    }
}
