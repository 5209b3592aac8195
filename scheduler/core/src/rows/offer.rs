//! What an agent puts before a person: a question's form, and its models, modes and commands.

use lanes_proto::v1;
use serde::{Deserialize, Serialize};

use super::words::FieldKind;
use crate::time::Millis;

/// Each struct has a twin on the wire, with the same `plain` fields and `lists` of other twins.
macro_rules! twins {
    ($($name:ident { plain { $($field:ident: $kind:ty),* } lists { $($list:ident: $item:ty),* } })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $(pub $field: $kind,)*
            $(pub $list: Vec<$item>,)*
        }

        impl From<v1::$name> for $name {
            fn from(v1::$name { $($field,)* $($list,)* }: v1::$name) -> Self {
                Self { $($field: $field.into(),)* $($list: convert($list),)* }
            }
        }

        impl From<$name> for v1::$name {
            fn from($name { $($field,)* $($list,)* }: $name) -> Self {
                Self { $($field: $field.into(),)* $($list: convert($list),)* }
            }
        }
    )*};
}

twins! {
    Question { plain { message: String } lists { fields: Field } }
    Field {
        plain {
            name: String, title: String, description: String, kind: FieldKind, takes_other: bool,
            required: bool, secret: bool, minimum: Option<f64>, maximum: Option<f64>,
            pattern: String, format: String, defaults: Vec<String>
        }
        lists { alternatives: Alternative }
    }
    Alternative { plain { value: String, title: String, description: String } lists {} }
    Filled { plain { field: String, values: Vec<String> } lists {} }
    SessionOption {
        plain { key: String, title: String, default_value: String }
        lists { alternatives: Alternative }
    }
    SlashCommand { plain { name: String, description: String, hint: String } lists {} }
}

/// What a harness offered in the session that it last opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// Since when it has been so.
    pub time: Millis,
    pub options: Vec<SessionOption>,
    pub commands: Vec<SlashCommand>,
    pub can_steer: bool,
    pub can_fork: bool,
}

impl Offer {
    pub fn new(offer: v1::Offer, time: Millis) -> Self {
        let v1::Offer { options, commands, can_steer, can_fork, update_time: _ } = offer;
        Self { time, options: convert(options), commands: convert(commands), can_steer, can_fork }
    }
}

impl From<Offer> for v1::Offer {
    fn from(Offer { time, options, commands, can_steer, can_fork }: Offer) -> Self {
        let (options, commands) = (convert(options), convert(commands));
        Self { options, commands, can_steer, can_fork, update_time: Some(time.into()) }
    }
}

impl From<i32> for FieldKind {
    fn from(wire: i32) -> Self {
        v1::FieldKind::try_from(wire).unwrap_or_default().into()
    }
}

pub(crate) fn convert<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
