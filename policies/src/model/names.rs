//! What a tensor's name suggests. Names break ties that a graph's structure leaves.

const DIRECTIONS: [&str; 15] = [
    "in", "ins", "input", "inputs", "out", "outs", "output", "outputs", "next", "new", "prev",
    "previous", "old", "init", "initial",
];

const ACTION_WORDS: &str = "action actions act policy pi probs probabilities logit logits";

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

    /// Whether it has no other words than `words`, numbers, and those such as `in` and `out`.
    fn has_only(&self, words: &str) -> bool {
        self.0.iter().all(|own| {
            let is_filler = DIRECTIONS.contains(&own.as_str()) || own.starts_with(char::is_numeric);
            is_filler || words.split(' ').any(|word| word == own)
        })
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
        self.is_observation()
            || self.has("pos pose position action actions goal command target ref offset")
    }

    /// Memory, or else the state of the game.
    pub(super) fn is_memory(&self) -> bool {
        self.is_only_memory() || self.has("state states history hist")
    }

    /// Memory, and nothing that a game would write.
    pub(super) fn is_only_memory(&self) -> bool {
        let is_passed_in =
            self.has("state states") && self.has("in ins") && self.has_only("state states");
        is_passed_in || self.has("h c hx cx hidden cell memory mem rnn lstm gru recurrent carry")
    }

    pub(super) fn is_next(&self) -> bool {
        self.has("next new")
    }

    pub(super) fn is_mask(&self) -> bool {
        let is_permission = self.has("valid invalid legal illegal avail available allowed");
        let is_of_choices = self.0.len() == 1 || self.has("action actions move moves");
        self.has("mask masks") || (is_permission && is_of_choices)
    }

    pub(super) fn is_noise(&self) -> bool {
        self.has("noise eps epsilon")
    }

    pub(super) fn is_length(&self) -> bool {
        self.has("len lens length lengths")
    }

    pub(super) fn is_previous(&self) -> bool {
        self.has("prev previous last")
    }

    pub(super) fn is_value(&self) -> bool {
        self.has("value values critic vf v baseline return returns") && !self.is_q_values()
    }

    pub(super) fn is_deviation(&self) -> bool {
        // Exporters number their own variables, as in `var_12`.
        let is_variance = self.has("var") && (self.0.len() == 1 || !self.has_only("var"));
        let is_log_scale = self.has("log") && self.has("scale");
        let words = "std stds stddev logstd logstds sigma sigmas logsigma variance logvar";
        is_variance || is_log_scale || self.has(words)
    }

    /// The likelihood or entropy of a sample, if the tensor is one number.
    pub(super) fn is_likelihood(&self) -> bool {
        self.has("log prob probs logp logpi logprob logprobs neglogp neglogpacs entropy")
    }

    pub(super) fn is_q_values(&self) -> bool {
        let are_values = self.0.last().is_some_and(|last| last == "value" || last == "values");
        // A robot's joint angles are called q as well.
        let is_joints = self.has("target targets des desired ref joint joints pos");
        let is_q = self.has("q qs") && (are_values || !is_joints);
        is_q || self.has("qval qvals qvalue qvalues") || (self.has("action") && are_values)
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
        self.has(ACTION_WORDS) || self.is_continuous() || self.is_q_values()
    }

    /// The actions as a whole, and not one head of several, such as `jump_logits`.
    pub(super) fn is_only_action(&self) -> bool {
        self.has(ACTION_WORDS) && self.has_only(ACTION_WORDS)
    }

    /// A name that an exporter made up, such as `31`, `output_0` or `linear_5`, or one letter.
    pub(super) fn is_made_up(&self) -> bool {
        let is_letter = matches!(&self.0[..], [word] if word.len() == 1);
        is_letter
            || self.0.last().is_none_or(|last| last.starts_with(char::is_numeric))
            || self.has_only("linear")
    }
}
