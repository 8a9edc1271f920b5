//! Declares a sensor's settings once, for both code and RON.

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error};

/// Makes an option struct with defaults, chained setters, `check` and serde.
///
/// Each line is `key: Type = default => check(arguments)`, and a check is called with the key and
/// the value before its arguments. It also runs as the value is read, so that an error in a file
/// points at that value. `where` names a method that checks the keys against each other.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $(
                $(#[doc = $doc:literal])+
                $key:ident: $type:ty = $default:expr $(=> $check:ident($($argument:expr),*))?,
            )+
        }
        $(where $together:ident)?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        #[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
        #[non_exhaustive]
        #[must_use]
        pub struct $name {
            $($(#[doc = $doc])+ pub $key: $type,)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)+ }
            }
        }

        impl $name {
            $(
                $(#[doc = $doc])+
                pub fn $key(mut self, $key: impl $crate::settings::Setting<$type>) -> Self {
                    self.$key = $key.into_setting();
                    self
                }
            )+

            pub(crate) fn check(&self) -> $crate::error::Result {
                $($($check(stringify!($key), &self.$key, $($argument),*)?;)?)+
                $(self.$together()?;)?
                Ok(())
            }
        }

        const _: () = {
            use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

            const KEYS: &[&str] = &[$(stringify!($key)),+];

            #[derive(serde::Deserialize)]
            #[serde(field_identifier)]
            #[expect(non_camel_case_types, reason = "the variants are the keys")]
            enum Key { $($key,)+ }

            struct Reader;

            impl<'de> Visitor<'de> for Reader {
                type Value = $name;

                fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                    formatter.write_str(concat!("struct ", stringify!($name)))
                }

                fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<$name, A::Error> {
                    $(let mut $key: Option<$type> = None;)+
                    while let Some(key) = map.next_key()? {
                        match key {
                            $(Key::$key if $key.is_some() => {
                                return Err(Error::duplicate_field(stringify!($key)));
                            }
                            Key::$key => {
                                let checked = $crate::settings::Checked::<$type>(|_value| {
                                    $($check(stringify!($key), _value, $($argument),*)?;)?
                                    Ok(())
                                });
                                $key = Some(map.next_value_seed(checked)?);
                            })+
                        }
                    }
                    let settings = $name { $($key: $key.unwrap_or_else(|| $default),)+ };
                    settings.check().map_err(Error::custom)?;
                    Ok(settings)
                }

                fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<$name, A::Error> {
                    let settings = $name {
                        $($key: values.next_element()?.unwrap_or_else(|| $default),)+
                    };
                    settings.check().map_err(Error::custom)?;
                    Ok(settings)
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    deserializer.deserialize_struct(stringify!($name), KEYS, Reader)
                }
            }
        };
    };
}
pub(crate) use settings;

/// Reads a value and checks it, before the reader has moved on to the next key.
pub(crate) struct Checked<T>(pub(crate) fn(&T) -> crate::error::Result);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for Checked<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        let value = T::deserialize(deserializer)?;
        self.0(&value).map_err(Error::custom)?;
        Ok(value)
    }
}

/// What a setter takes: the value itself, or for a list, an array or a slice of its items.
///
/// Unlike `Into`, it lets a literal such as `3` or `["food"]` take the type of the setting.
pub trait Setting<T> {
    /// The value.
    fn into_setting(self) -> T;
}

impl<T> Setting<T> for T {
    fn into_setting(self) -> T {
        self
    }
}

impl<T, Item: Into<T>, const COUNT: usize> Setting<Vec<T>> for [Item; COUNT] {
    fn into_setting(self) -> Vec<T> {
        self.into_iter().map(Into::into).collect()
    }
}

impl<T, Item: Into<T> + Clone> Setting<Vec<T>> for &[Item] {
    fn into_setting(self) -> Vec<T> {
        self.iter().cloned().map(Into::into).collect()
    }
}
