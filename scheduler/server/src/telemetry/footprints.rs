//! Each live lane's memory and use of the processor. The gauges are asked at each export, so that
//! the series of a lane ends with the lane.

use std::sync::{Arc, Mutex, PoisonError};

use lanes_core::World;
use lanes_proto::v1::Footprint;
use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;

type Series = ([KeyValue; 2], Footprint);

#[derive(Clone, Default)]
pub struct Footprints(Arc<Mutex<Vec<Series>>>);

impl Footprints {
    pub fn register(meter: &Meter) -> Self {
        let all = Self::default();
        let gauge = |name, unit, about, figure: fn(&Footprint) -> f64| {
            let all = all.clone();
            let gauge = meter.f64_observable_gauge(name).with_unit(unit).with_description(about);
            gauge
                .with_callback(move |gauge| {
                    let all = all.0.lock().unwrap_or_else(PoisonError::into_inner);
                    all.iter().for_each(|(words, it)| gauge.observe(figure(it), words));
                })
                .build();
        };
        gauge("lanes.lane.memory", "By", "Memory that a lane holds", |it| it.memory_bytes as f64);
        gauge("lanes.lane.cpu", "{cpu}", "Cores that a lane uses", |it| {
            f64::from(it.cpu_percent) / 100.0
        });
        all
    }

    pub fn observe(&self, world: &World) {
        let series = world.lanes.values().filter_map(|lane| {
            let id = KeyValue::new("lanes.lane", lane.id.0 as i64);
            let harness = KeyValue::new("lanes.harness", lane.harness.clone());
            Some(([id, harness], world.health(lane.id)?.footprint?))
        });
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = series.collect();
    }
}
