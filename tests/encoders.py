"""Tiny text encoders with random weights, so that the tests need no download."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertModel,
    GPT2Config,
    GPT2LMHeadModel,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

WORDS = ["[PAD]", "[UNK]", "[EOS]", *(f"word{index}" for index in range(40))]
CLASSES = ["ant", "bee", "cat"]


def word_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def save_encoder(folder, decoder=False, seed=0):
    torch.manual_seed(seed)
    tokenizer = word_tokenizer()
    special = {"eos_token": "[EOS]", "model_input_names": ["input_ids", "attention_mask"]} | (
        {} if decoder else {"pad_token": "[PAD]"}
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=32, **special).save_pretrained(folder)
    if decoder:
        config = GPT2Config(
            vocab_size=len(WORDS), n_positions=32, n_embd=16, n_layer=1, n_head=2, bos_token_id=2, eos_token_id=2
        )
        GPT2LMHeadModel(config).save_pretrained(folder)
    else:
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        BertModel(BertConfig(vocab_size=len(WORDS), max_position_embeddings=32, **sizes)).save_pretrained(folder)
    return str(folder)


def save_language_models(folder):
    """A masked encoder, a decoder and an encoder-decoder, by their roles."""
    torch.manual_seed(0)
    words = [*WORDS, "[MASK]", "[CLS]", *CLASSES, "small", "large", "animal"]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    sizes = {"vocab_size": len(words), "eos_token_id": 2}
    bert = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    networks = {
        "decoder": GPT2LMHeadModel(
            GPT2Config(**sizes, n_positions=256, n_embd=16, n_layer=2, n_head=2, bos_token_id=2, initializer_range=0.2)
        ),
        "generator": T5ForConditionalGeneration(
            T5Config(**sizes, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, decoder_start_token_id=0)
        ),
        "encoder": BertForMaskedLM(BertConfig(**sizes, **bert, max_position_embeddings=64, initializer_range=0.2)),
    }
    for role, network in networks.items():
        special = {"eos_token": "[EOS]"} | ({} if role == "decoder" else {"pad_token": "[PAD]"})
        if role == "encoder":
            special |= {"mask_token": "[MASK]", "cls_token": "[CLS]"}
            tokenizer.post_processor = processors.TemplateProcessing(
                "[CLS] $A", special_tokens=[("[CLS]", words.index("[CLS]"))]
            )
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder / role)
        network.save_pretrained(folder / role)
    return {role: str(folder / role) for role in networks}
