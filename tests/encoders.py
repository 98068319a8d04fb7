"""Tiny text encoders with random weights, so that the tests need no download."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import BertConfig, BertModel, GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

WORDS = ["[PAD]", "[UNK]", "[EOS]", *(f"word{index}" for index in range(40))]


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
