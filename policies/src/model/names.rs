//! What a tensor's name suggests. Names break ties that a graph's structure leaves.

const DIRECTIONS: [&str; 15] = [
    "in", "ins", "input", "inputs", "out", "outs", "output", "outputs", "next", "new", "prev",
    "previous", "old", "init", "initial",
];

/// Converters from TensorFlow add `:0` to every name.
pub(super) fn bare(name: &str) -> &str {
    name.strip_suffix(":0").unwrap_or(name)
}

/// A name as words and numbers in lower case: `stateIn_0` is `state`, `in` and `0`.
pub(super) struct Name(Vec<String>);

impl Name {
    pub(super) fn new(name: &str) -> Self {
        // PyTorch tells two tensors of one name apart by a suffix such as `.1`.
        let name = match bare(name).rsplit_once('.') {
            Some((stem, suffix)) if suffix.parse::<u32>().is_ok() => stem,
            _ => bare(name),
        };
        let mut spaced = String::new();
        let mut previous = ' ';
        for letter in name.chars() {
            let starts_word = letter.is_uppercase() && previous.is_lowercase();
            if starts_word || letter.is_numeric() != previous.is_numeric() {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
            previous = letter;
        }
        Self(spaced.split_whitespace().map(str::to_lowercase).collect())
    }

    /// Whether it has one of `words`, which are separated by spaces.
    fn has(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.0.iter().any(|own| own == word))
    }

    /// Whether the two differ only in words such as `in` and `out`.
    pub(super) fn pairs_with(&self, other: &Self) -> bool {
        fn stem(name: &Name) -> Vec<&str> {
            let words = name.0.iter().map(String::as_str);
            words.filter(|word| !DIRECTIONS.contains(word)).collect()
        }
        let own = stem(self);
        own.iter().any(|word| word.starts_with(char::is_alphabetic)) && own == stem(other)
    }

    pub(super) fn is_observation(&self) -> bool {
        self.has("obs observation observations") && !self.is_memory() && !self.is_mask()
    }

    /// Something that a game measures or commands.
    pub(super) fn is_measurement(&self) -> bool {
        self.is_observation() || self.has("pos pose position action actions goal target ref offset")
    }

    pub(super) fn is_memory(&self) -> bool {
        self.has("h c hx cx hidden cell state states memory mem rnn lstm gru carry history")
    }

    pub(super) fn is_mask(&self) -> bool {
        self.has("mask masks valid legal avail available allowed")
    }

    pub(super) fn is_noise(&self) -> bool {
        self.has("noise eps epsilon")
    }

    pub(super) fn is_length(&self) -> bool {
        self.has("len lens length lengths")
    }

    pub(super) fn is_previous_action(&self) -> bool {
        self.has("prev previous last") && self.has("action actions act")
    }

    pub(super) fn is_value(&self) -> bool {
        self.has("value values critic vf v baseline")
    }

    pub(super) fn is_deviation(&self) -> bool {
        self.has("std stds stddev logstd logstds sigma sigmas logsigma var variance logvar")
    }

    /// The likelihood or entropy of a sample, if the tensor is one number.
    pub(super) fn is_likelihood(&self) -> bool {
        self.has("prob probs logp logprob logprobs neglogp neglogpacs entropy")
    }

    pub(super) fn is_q_values(&self) -> bool {
        let is_q = self.has("q qs qval qvals qvalue qvalues");
        // A robot's joint angles are called q as well.
        let is_joints = self.has("target targets des desired ref joint joints pos");
        (is_q && !is_joints) || (self.has("action") && self.0.ends_with(&["values".into()]))
    }

    pub(super) fn is_logits(&self) -> bool {
        self.has("logit logits")
    }

    pub(super) fn is_continuous(&self) -> bool {
        self.has("continuous mean means mu mus")
    }

    /// The parameters of a distribution, as RLlib calls them.
    pub(super) fn is_distribution(&self) -> bool {
        self.has("dist distribution")
    }

    pub(super) fn is_action(&self) -> bool {
        let is_plain = self.has("action actions act policy pi probs probabilities");
        is_plain || self.is_logits() || self.is_continuous() || self.is_q_values()
    }
}
