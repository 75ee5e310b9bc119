//! The options that choose and size a model's networks.

use crate::assimilate::Preset;
use crate::guidance::PriorRecipe;
use crate::{Budget, Recipe};

#[derive(clap::Args)]
#[command(next_help_heading = "Networks")]
pub struct NetworkArgs {
    /// The kind of model
    #[arg(long, value_enum, default_value = "default")]
    preset: PresetName,
    /// Shrink a paper preset to about a quarter and precondition it, to train in minutes instead of hours
    #[arg(long)]
    small: bool,
    /// The channels of each stage of the corrector, such as 32,48,64, or EDSR's features
    #[arg(long, value_delimiter = ',')]
    widths: Option<Vec<usize>>,
    /// Residual blocks on each side of a stage of the default corrector, or in EDSR
    #[arg(long)]
    blocks: Option<usize>,
    /// The channels of the paper's forecaster
    #[arg(long)]
    fno_width: Option<usize>,
    /// The modes that the paper's forecaster has weights for
    #[arg(long)]
    fno_modes: Option<usize>,
    /// Give each level of the paper preset a corrector of its own
    #[arg(long)]
    per_level: bool,
    /// Frames in a batch, a multiple of 4
    #[arg(long)]
    batch: Option<usize>,
    /// The peak learning rate of every network but the forecaster
    #[arg(long)]
    learning_rate: Option<f64>,
    /// The part of the budget that goes to the forecaster
    #[arg(long)]
    forecaster_share: Option<f64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PresetName {
    /// A gated Fourier forecaster, and a corrector of each band of scales
    Default,
    /// The iterative-refinement paper's FNO and U-Net, as published
    Paper,
    /// That paper's one-shot diffusion baseline
    OneShot,
    /// That paper's EDSR baseline
    Edsr,
}

impl NetworkArgs {
    /// The preset's recipe with these changes. An option that the preset has no use for is an error.
    pub fn recipe(mut self, observed: [usize; 2], budget: Budget) -> super::Result<Recipe> {
        let mut recipe = match self.preset {
            PresetName::Default => Recipe::new(observed, budget),
            PresetName::Paper => Recipe::paper(observed, budget),
            PresetName::OneShot => Recipe::one_shot(observed, budget),
            PresetName::Edsr => Recipe::edsr(observed, budget),
        };
        if self.small {
            recipe = recipe.scaled_down();
        }
        set(&mut recipe.forecaster_share, &mut self.forecaster_share);
        set(&mut recipe.batch, &mut self.batch);
        set(&mut recipe.optimizer.learning_rate, &mut self.learning_rate);
        match &mut recipe.preset {
            Preset::Bands { corrector, .. } => {
                set(&mut corrector.widths, &mut self.widths);
                set(&mut corrector.blocks, &mut self.blocks);
            }
            Preset::Paper { networks, .. } => {
                set(&mut networks.corrector.widths, &mut self.widths);
                if let Some(forecaster) = &mut networks.forecaster {
                    set(&mut forecaster.width, &mut self.fno_width);
                    set(&mut forecaster.modes, &mut self.fno_modes);
                    networks.per_level = std::mem::take(&mut self.per_level);
                }
            }
            Preset::Edsr(network) => {
                let one = self.widths.take_if(|widths| widths.len() == 1);
                set(&mut network.features, &mut one.map(|widths| widths[0]));
                set(&mut network.blocks, &mut self.blocks);
            }
        }
        self.check_used()?;
        Ok(recipe)
    }

    /// The recipe of a prior with these changes.
    pub fn prior_recipe(mut self, budget: Budget) -> super::Result<PriorRecipe> {
        if self.small || !matches!(self.preset, PresetName::Default) {
            return Err("a prior has no use for --preset or --small".into());
        }
        let mut recipe = PriorRecipe::new(budget);
        set(&mut recipe.batch, &mut self.batch);
        set(&mut recipe.optimizer.learning_rate, &mut self.learning_rate);
        set(&mut recipe.network.widths, &mut self.widths);
        set(&mut recipe.network.blocks, &mut self.blocks);
        self.check_used()?;
        Ok(recipe)
    }

    /// Refuses an option that no recipe took.
    fn check_used(self) -> super::Result {
        let unused = [
            (self.widths.is_some(), "more than one of --widths"),
            (self.blocks.is_some(), "--blocks"),
            (
                self.fno_width.or(self.fno_modes).is_some(),
                "--fno-width or --fno-modes",
            ),
            (self.per_level, "--per-level"),
        ];
        match unused.into_iter().find(|&(left, _)| left) {
            Some((_, option)) => Err(format!("this preset has no use for {option}").into()),
            None => Ok(()),
        }
    }
}

/// Moves `option`, if it was given, into `setting`.
fn set<T>(setting: &mut T, option: &mut Option<T>) {
    if let Some(value) = option.take() {
        *setting = value;
    }
}
