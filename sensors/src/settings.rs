//! Declares a sensor's settings once, for both code and RON.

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

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                $($crate::settings::checked_value!(
                    $key: $type = $default $(=> $check($($argument),*))?
                );)+

                /// It has the settings' own name, which RON files and messages use.
                #[derive(Default, serde::Deserialize)]
                #[serde(default, deny_unknown_fields)]
                struct $name {
                    $($key: $key,)+
                }

                let read = $name::deserialize(reader)?;
                let settings = Self { $($key: read.$key.value,)+ };
                settings.check().map_err(serde::de::Error::custom)?;
                Ok(settings)
            }
        }
    };
}
pub(crate) use settings;

/// Makes a type for one key, whose value is checked before the reader moves on to the next key.
macro_rules! checked_value {
    ($key:ident: $type:ty = $default:expr $(=> $check:ident($($argument:expr),*))?) => {
        #[expect(non_camel_case_types, reason = "it is named after its key")]
        struct $key {
            value: $type,
        }

        impl Default for $key {
            fn default() -> Self {
                Self { value: $default }
            }
        }

        impl<'de> serde::Deserialize<'de> for $key {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                let value: $type = serde::Deserialize::deserialize(reader)?;
                $(
                    let outcome = $check(stringify!($key), &value, $($argument),*);
                    outcome.map_err(serde::de::Error::custom)?;
                )?
                Ok(Self { value })
            }
        }
    };
}
pub(crate) use checked_value;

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
