//! A conversation with an engine. Its messages are in JSON, and go through the chat template.

use std::ffi::{CString, c_int};
use std::ptr::null_mut;

use super::Engine;
use crate::runner::Result;
use crate::runner::ffi::{Handle, owned_text};
use crate::runner::litert::api::*;

pub struct Conversation<'a> {
    pub(super) handle: Handle,
    _engine: &'a Engine,
}

impl<'a> Conversation<'a> {
    /// # Safety
    /// `config` must be a live configuration of a conversation.
    pub(super) unsafe fn create(engine: &'a Engine, config: Handle) -> Result<Self> {
        Ok(Self {
            // SAFETY: the caller vouches for it.
            handle: unsafe { litert_lm_conversation_create(engine.engine, config)? },
            _engine: engine,
        })
    }

    /// The prompt that the template would make of a message. `None` if the template fails.
    pub fn render(&self, message: &str) -> Result<Option<String>> {
        let message = CString::new(message)?;
        // SAFETY: the conversation owns the text, which is copied at once.
        unsafe {
            let text =
                litert_lm_conversation_render_message_to_string(self.handle, message.as_ptr())?;
            Ok((!text.is_null()).then(|| owned_text(text)))
        }
    }

    /// Gives the reply.
    pub fn send(&self, message: &str) -> Result<String> {
        let message = CString::new(message)?;
        let context = c"{}".as_ptr();
        // SAFETY: the conversation is live, and the reply is copied before it is deleted.
        unsafe {
            let reply = litert_lm_conversation_send_message(
                self.handle,
                message.as_ptr(),
                context,
                null_mut(),
            )?;
            let json = owned_text(litert_lm_json_response_get_string(reply)?);
            litert_lm_json_response_delete(reply)?;
            Ok(json)
        }
    }

    /// The tokens of the prompts and the replies so far.
    pub fn tokens_in_context(&self) -> Result<c_int> {
        // SAFETY: the conversation is live.
        unsafe { litert_lm_conversation_get_token_count(self.handle) }
    }
}

impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        // SAFETY: the conversation is live, and is not used again.
        let _ = unsafe { litert_lm_conversation_delete(self.handle) };
    }
}
